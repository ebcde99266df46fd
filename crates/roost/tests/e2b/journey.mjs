import assert from 'node:assert/strict';
import { ALL_TRAFFIC, CommandExitError, FileNotFoundError, Sandbox } from 'e2b';

const metadata = { made: 'by node & more' };
const sandbox = await Sandbox.create({ metadata, envs: { A: 'b' }, network: { denyOut: [ALL_TRAFFIC] } });
const { commands, files, pty } = sandbox;
assert.equal((await commands.run('echo $A')).stdout, 'b\n');
await assert.rejects(commands.run('curl -s https://one.test'), CommandExitError);

const changes = [];
let seen;
const written = new Promise((resolve) => (seen = resolve));
const note = (change) => changes.push(change.type) === 3 && seen();
const watch = await files.watchDir('/home/user', note, { timeoutMs: 0 });
await files.write('a.txt', 'text', { metadata: { by: 'node' } });
await written;
assert.deepEqual(changes.slice(0, 3), ['create', 'chmod', 'write']);
await watch.stop();

await files.write([{ path: 'é/"b".bin', data: new Uint8Array(300_000).fill(7).buffer }]);
assert.equal((await files.read('é/"b".bin', { format: 'bytes' })).length, 300_000);
assert.deepEqual((await files.getInfo('a.txt')).metadata, { by: 'node' });
assert.equal(await (await fetch(await sandbox.downloadUrl('a.txt'))).text(), 'text');
await assert.rejects(files.read('nothing'), FileNotFoundError);

let screen = '';
const terminal = await pty.create({ cols: 90, rows: 20, onData: (bytes) => (screen += Buffer.from(bytes)) });
await pty.sendInput(terminal.pid, Buffer.from('stty size; exit\n'));
await terminal.wait();
assert.match(screen, /20 90/);

const cat = await commands.run('cat', { background: true, stdin: true, timeoutMs: 0 });
await cat.disconnect();
await sandbox.pause();
const [listed] = await Sandbox.list({ query: { metadata } }).nextItems();
assert.deepEqual([listed.sandboxId, listed.state], [sandbox.sandboxId, 'paused']);
const again = await (await Sandbox.connect(sandbox.sandboxId)).commands.connect(cat.pid);
await commands.sendStdin(cat.pid, 'still here');
await commands.closeStdin(cat.pid);
assert.equal((await again.wait()).stdout, 'still here');

await sandbox.kill();
assert.equal(await sandbox.isRunning(), false);
