import { createHash } from 'node:crypto';
import { defineConfig } from 'vite';

/** Tells the service worker which files make up this build. */
const precache = {
  name: 'precache',
  enforce: 'post',
  generateBundle(_, bundle) {
    const assets = Object.keys(bundle).filter((name) => name.startsWith('assets/'));
    const files = ['/', '/icons/icon.svg', ...assets.sort().map((name) => `/${name}`)];
    const hash = createHash('sha256').update(files.join()).update(bundle['index.html'].source);
    const build = { version: hash.digest('hex').slice(0, 16), files };
    bundle['sw.js'].code = `const BUILD=${JSON.stringify(build)};${bundle['sw.js'].code}`;
  },
};

export default defineConfig({
  plugins: [precache],
  build: {
    target: ['es2022', 'safari16'],
    emptyOutDir: true,
    reportCompressedSize: false,
    rollupOptions: {
      input: { app: 'index.html', sw: 'worker/sw.ts' },
      output: { entryFileNames: ({ name }) => (name === 'sw' ? 'sw.js' : 'assets/[name]-[hash].js') },
    },
  },
});
