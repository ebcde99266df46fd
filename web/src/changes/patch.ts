export interface Line {
  kind: 'hunk' | 'same' | 'added' | 'removed';
  text: string;
  /** In the old file for a removed line, and else in the new. */
  number?: number;
}

/** Reads unified hunks. */
export function linesOf(patch: string) {
  const lines: Line[] = [];
  let [before, after] = [0, 0];
  for (const line of patch.split('\n')) {
    const text = line.slice(1);
    const hunk = /^@@ -(\d+)\S* \+(\d+)\S* @@ ?(.*)/.exec(line);
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      if (before > 1) lines.push({ kind: 'hunk', text: hunk[3] ?? '' });
    } else if (line.startsWith('+')) lines.push({ kind: 'added', text, number: after++ });
    else if (line.startsWith('-')) lines.push({ kind: 'removed', text, number: before++ });
    else if (line.startsWith('\\')) lines.push({ kind: 'hunk', text: text.trim() });
    else if (line.startsWith(' ')) {
      before++;
      lines.push({ kind: 'same', text, number: after++ });
    }
  }
  return lines;
}
