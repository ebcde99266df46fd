// The kernel for JavaScript and TypeScript. piped_kernels.py has its protocol.
//
// Code runs as in a browser's console, through V8's inspector: `await` works at the top level, and
// `let` and `const` may be declared again.

const { execFileSync } = require('node:child_process');
const { Session } = require('node:inspector');
const { createRequire } = require('node:module');
const { Socket } = require('node:net');
const { inspect, types } = require('node:util');
const vm = require('node:vm');
const acorn = require('acorn');

const [language, descriptor] = process.argv.splice(2);
const socket = new Socket({ fd: Number(descriptor) }).setEncoding('utf8');
const session = new Session();
session.connect();

// Modules are found as from a file in the working directory.
const filename = `${process.cwd()}/[cell]`;
const importModuleDynamically = vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER;
const load = vm.runInThisContext('(name, how) => import(name, how)', { filename, importModuleDynamically });
const requireHere = (globalThis.require = createRequire(filename));

const kernel = {
  async import(name, options) {
    try {
      return await load(name, options);
    } catch (error) {
      if (error.code !== 'ERR_MODULE_NOT_FOUND') throw error;
      // Only `require` looks among the global packages.
      return load(requireHere.resolve(name), options);
    }
  },
  async importNames(name, wanted, options) {
    const module = await kernel.import(name, options);
    const missing = wanted.find((key) => !(key in module));
    if (missing) throw new SyntaxError(`'${name}' does not provide an export named '${missing}'`);
    return module;
  },
};
Object.defineProperty(globalThis, '__roost', { value: kernel });

function withoutTypes(code) {
  const options = ['--loader=ts', '--tsconfig-raw={"compilerOptions":{"verbatimModuleSyntax":true}}'];
  try {
    return execFileSync('/usr/bin/esbuild', options, { input: code, encoding: 'utf8', stdio: 'pipe' });
  } catch (error) {
    throw new SyntaxError(error.stderr?.trim() || error.message);
  }
}

function declare({ source, specifiers }) {
  const key = ({ imported }) => JSON.stringify(imported?.name ?? imported?.value ?? 'default');
  const whole = specifiers.find(({ type }) => type === 'ImportNamespaceSpecifier');
  const parts = specifiers.filter((specifier) => specifier !== whole);
  const options = source.value.endsWith('.json') ? ', { with: { type: "json" } }' : '';
  const module = `await __roost.importNames(${source.raw}, [${parts.map(key)}]${options})`;
  const pattern = `{${parts.map((part) => `${key(part)}: ${part.local.name}`)}}`;
  return `var ${whole ? `${whole.local.name} = ${module}, ` : ''}${pattern} = ${module};`;
}

/** A console has no `import`. Lines keep their numbers. */
function withoutImports(code) {
  if (!code.includes('import')) return code;
  const tokens = [];
  const anywhere = { allowImportExportEverywhere: true, allowAwaitOutsideFunction: true };
  const { body } = acorn.parse(code, { ecmaVersion: 'latest', onToken: tokens, ...anywhere });
  const edits = body.filter(({ type }) => type === 'ImportDeclaration').map((node) => [node, declare(node)]);
  tokens.forEach((token, at) => {
    const isCall = token.type.keyword === 'import' && tokens[at + 1].type.label === '(';
    if (isCall && tokens[at - 1]?.type.label !== '.') edits.push([token, '__roost.import']);
  });
  for (const [{ start, end }, text] of edits.sort(([a], [b]) => b.start - a.start)) {
    code = code.slice(0, start) + text + code.slice(start, end).replace(/[^\n]/g, '') + code.slice(end);
  }
  return code;
}

/** The inspector gives only a description of a value. */
function valueOf({ objectId, unserializableValue, value }) {
  if (!objectId) return unserializableValue ? vm.runInThisContext(unserializableValue) : value;
  const functionDeclaration = 'function (value) { __roost.value = value; }';
  session.post('Runtime.callFunctionOn', { objectId, functionDeclaration, arguments: [{ objectId }] });
  session.post('Runtime.releaseObject', { objectId });
  return kernel.value;
}

function evaluate(expression) {
  return new Promise((resolve, reject) => {
    kernel.interrupt = () => reject(Object.assign(new Error('interrupted'), { name: 'KeyboardInterrupt' }));
    kernel.begin = () =>
      session.post('Runtime.evaluate', { expression, replMode: true }, (error, reply) => {
        if (error) reject(error);
        else if (reply.exceptionDetails) reject(valueOf(reply.exceptionDetails.exception));
        else resolve([valueOf(reply.result)]);
      });
    // A loop that never yields would keep a handler of the signal from running.
    vm.runInThisContext('__roost.begin()', { breakOnSigint: true, filename: __filename });
  });
}

function result(value) {
  const event = { type: 'result', is_main_result: true };
  event.text = typeof value === 'string' ? value : inspect(value);
  if (Array.isArray(value) || value?.constructor === Object) {
    try {
      event.json = JSON.parse(JSON.stringify(value));
    } catch {
      // It has a cycle or a BigInt, and so only its text.
    }
  }
  return event;
}

function failure(thrown) {
  if (!types.isNativeError(thrown) && !(thrown instanceof Error)) {
    return { type: 'error', name: 'Error', value: inspect(thrown), traceback: '' };
  }
  const lines = String(thrown.stack).split('\n');
  const traceback = lines.filter((line) => !/^ +at .*(node:|node_kernel|new Promise)/.test(line)).join('\n');
  return { type: 'error', name: String(thrown.name), value: String(thrown.message), traceback };
}

async function answer(code) {
  let event;
  try {
    const [value] = await evaluate(withoutImports(language === 'ts' ? withoutTypes(code) : code));
    if (value !== undefined) event = result(value);
  } catch (thrown) {
    event = failure(thrown);
  }
  for (const stream of [process.stdout, process.stderr]) await new Promise((done) => stream.write('', done));
  socket.write(event ? `${JSON.stringify(event)}\n\n` : '\n');
}

let pending = '';
socket.on('data', (text) => {
  pending += text;
  if (!text.endsWith('\0')) return;
  const code = pending.slice(0, -1);
  pending = '';
  void answer(code);
});
socket.on('close', () => process.exit());
process.on('SIGINT', () => kernel.interrupt?.());
// A stray callback must not cost the context its variables.
process.on('uncaughtException', (error) => console.error('Uncaught', error));
