# shellcheck shell=bash
# Run in a computer as: bash -c THIS workspace CONVERSATION FOLDER VERB [ARGUMENT...]
# Results go to stdout, and all else to stderr.
set -euo pipefail
own=$HOME/.roost/conversations/$1 folder=$2
shift 2
export GIT_TERMINAL_PROMPT=0

fail() { echo "$1" >&2 && exit 1; }

make_folder() { mkdir -p "$folder"; }

# Safe to repeat: the folder appears whole or not at all.
clone() { # URL BRANCH NEW_BRANCH
    if [ "$(git -C "$folder" config remote.origin.url 2>/dev/null)" = "$1" ]; then
        echo "$folder is already a clone of it." >&2
        return
    fi
    [ -z "$(ls -A "$folder" 2>/dev/null)" ] || fail "$folder is in the way"
    local draft=$folder.cloning
    rm -rf "$draft" "$own/set-up"
    git clone --quiet ${2:+--branch "$2"} -- "$1" "$draft"
    git -C "$draft" config roost.base "$(git -C "$draft" symbolic-ref --quiet --short HEAD || echo "$2")"
    git -C "$draft" checkout --quiet -b "$3"
    mv -T "$draft" "$folder"
    echo "Working in $folder, on the branch $3." >&2
}

# The mark keeps a restart of the server from running it twice.
set_up() { # SCRIPT
    [ ! -e "$own/set-up" ] || return 0
    cd "$folder"
    bash -lec "$1" >&2
    mkdir -p "$own" && : >"$own/set-up"
}

write() { # PATH
    mkdir -p "${1%/*}" && cat >"$1"
}

# Snapshots are trees in a repository of roost's own, so the folder need not be one, its own
# repository is left alone, and they outlast its deletion. Only what has changed is read.
use_snapshots() {
    cd "$folder"
    export GIT_DIR=$own/snapshots GIT_WORK_TREE=$PWD GIT_CONFIG_GLOBAL=/dev/null
    [ -d "$own" ] || mkdir -p "$own"
    exec 9>"$own/lock" && flock 9
    [ ! -e "$GIT_DIR/info/attributes" ] || return 0
    mkdir -p "$GIT_DIR"/{objects,refs,info}
    echo 'ref: refs/heads/main' >"$GIT_DIR/HEAD"
    printf '[core]\nrepositoryformatversion = 0\ncompression = 1\n' >"$GIT_DIR/config"
    printf '%s\n' node_modules/ .venv/ __pycache__/ >"$GIT_DIR/info/exclude"
    # Programs keep their own state there, as do roost and the harnesses.
    [ "$PWD" != "$HOME" ] || echo '/.*' >>"$GIT_DIR/info/exclude"
    echo '* -text -filter -ident -working-tree-encoding' >"$GIT_DIR/info/attributes"
}

capture() {
    local new=$own/new
    # Left by a capture that was killed. The lock on descriptor 9 is the real one.
    [ ! -e "$GIT_DIR/index.lock" ] || rm "$GIT_DIR/index.lock"
    # git enters a repository inside the folder only if the index names something in it.
    for _ in 1 2 3 4; do
        git ls-files -z --others --exclude-standard >"$new"
        if [ ! -s "$new" ] || ! grep -zq '/$' "$new"; then break; fi
        sed -zn 's,.*/$,100644 e69de29bb2d1d6434b8b29ae775ad8c2e48c5391\t&.roost,p' "$new" |
            git update-index -z --add --replace --index-info
    done
    if [ -s "$new" ]; then
        # shellcheck disable=SC2185 # The paths come from the file.
        { find -files0-from "$new" -maxdepth 0 ! -type d -size -65M \( -type l -o -readable \) -print0 || true; } |
            git update-index -z --add --remove --replace --stdin
    fi
    git add --update --ignore-errors 2>/dev/null || true
    git write-tree
}

snapshot() {
    use_snapshots
    local tree
    tree=$(capture)
    [ -e "$own/first" ] || echo "$tree" >"$own/first"
    echo "$tree"
}

undo() { # TREE
    use_snapshots
    git cat-file -e "$1" 2>/dev/null || fail 'its snapshot is no longer on this computer'
    capture >"$own/before-undo"
    # What was ignored then is not in the snapshot, and must not be taken for new and deleted.
    git checkout --quiet "$1" -- ':(glob)**/.gitignore' 2>/dev/null || true
    git ls-files -z --cached --ignored --exclude-standard | git update-index -z --force-remove --stdin
    git read-tree -u --reset "$1"
}

forget() { rm -rf "$own"; }

show() { # MOST_BYTES FROM [TO]
    git diff -z --raw --numstat --patch --find-renames --no-ext-diff --no-textconv --no-color \
        --submodule=short "${@:2}" -- | head -c "$1" || [ $? = 141 ]
}

# Prints the branch, its base, two counts and the diff, with a NUL after each but the last.
changes() { # MOST_BYTES
    cd "$folder" 2>/dev/null || return 0
    local branch='' base='' start='' uncommitted=0 unpushed=0
    if [ -e .git ]; then
        branch=$(git symbolic-ref --quiet --short HEAD || true)
        base=$(git config roost.base || true)
        uncommitted=$(git --no-optional-locks status --porcelain --untracked-files=all | wc -l)
        unpushed=$(git rev-list --count HEAD --not --remotes 2>/dev/null || echo 0)
        [ -z "$base" ] || start=$(git merge-base HEAD "origin/$base" 2>/dev/null || true)
    fi
    printf '%s\0' "$branch" "$base" "$uncommitted" "$unpushed"
    if [ -n "$start" ]; then
        # New files count too, and the user's index stays as it is.
        draft=$(mktemp) && trap 'rm -f "$draft"' EXIT
        cp -p "$(git rev-parse --git-path index)" "$draft"
        export GIT_INDEX_FILE=$draft
        git add --intent-to-add --ignore-errors --ignore-removal . 2>/dev/null || true
        show "$1" "$start"
    elif [ -e "$own/first" ]; then
        use_snapshots
        show "$1" "$(<"$own/first")" "$(capture)"
    fi
}

use_repository() {
    cd "$folder"
    [ -e .git ] || fail "$folder is not a git repository"
}

commit() { # The message is on stdin.
    use_repository
    git add --all
    ! git diff --cached --quiet || fail 'there is nothing to commit'
    git commit --quiet --file - >&2
    git rev-parse HEAD
}

push() { # NEW_NAME AVOIDED, each of which may be empty
    use_repository
    [ "$(git symbolic-ref --short HEAD)" != "$2" ] || fail "the work is on $2 itself, and needs a branch of its own"
    [ -z "$1" ] || git branch --move "$1"
    git push --quiet --set-upstream origin HEAD >&2
    git symbolic-ref --short HEAD
}

"$@"
