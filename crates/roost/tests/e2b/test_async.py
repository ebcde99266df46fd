"""The asynchronous SDK, which streams where the other polls."""

import asyncio

import pytest
from e2b import AsyncSandbox, FilesystemEventType, PtySize


@pytest.mark.old
def test_commands_files_watches_and_terminals_at_once():
    async def journey():
        async with await AsyncSandbox.create() as sandbox:
            changes, screen = asyncio.Queue(), []
            watch = await sandbox.files.watch_dir("/home/user", changes.put_nowait, timeout=0)

            async def round_trip(number):
                await sandbox.files.write(f"{number}.txt", str(number))
                return int((await sandbox.commands.run(f"cat {number}.txt")).stdout)

            assert await asyncio.gather(*map(round_trip, range(10))) == list(range(10))
            created = set()
            while len(created) < 10:
                change = await changes.get()
                created |= {change.name} if change.type == FilesystemEventType.CREATE else set()
            assert created == {f"{number}.txt" for number in range(10)}
            await watch.stop()

            terminal = await sandbox.pty.create(PtySize(rows=24, cols=80), screen.append)
            await sandbox.pty.send_stdin(terminal.pid, b"echo $((6 * 7)); exit\n")
            await terminal.wait()
            assert b"42" in b"".join(screen)
            await sandbox.pause()
            assert await (await sandbox.connect()).files.read("7.txt") == "7"
        assert not await sandbox.is_running()

    asyncio.run(journey())
