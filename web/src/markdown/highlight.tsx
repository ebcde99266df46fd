import bash from 'highlight.js/lib/languages/bash';
import c from 'highlight.js/lib/languages/c';
import css from 'highlight.js/lib/languages/css';
import diff from 'highlight.js/lib/languages/diff';
import dockerfile from 'highlight.js/lib/languages/dockerfile';
import go from 'highlight.js/lib/languages/go';
import ini from 'highlight.js/lib/languages/ini';
import java from 'highlight.js/lib/languages/java';
import json from 'highlight.js/lib/languages/json';
import markdown from 'highlight.js/lib/languages/markdown';
import python from 'highlight.js/lib/languages/python';
import ruby from 'highlight.js/lib/languages/ruby';
import rust from 'highlight.js/lib/languages/rust';
import sql from 'highlight.js/lib/languages/sql';
import typescript from 'highlight.js/lib/languages/typescript';
import xml from 'highlight.js/lib/languages/xml';
import yaml from 'highlight.js/lib/languages/yaml';
import { createLowlight } from 'lowlight';
import type { ComponentChildren } from 'preact';

const lowlight = createLowlight({
  bash,
  c,
  css,
  diff,
  dockerfile,
  go,
  ini,
  java,
  json,
  markdown,
  python,
  ruby,
  rust,
  sql,
  typescript,
  xml,
  yaml,
});
lowlight.registerAlias({
  bash: ['shell', 'console'],
  c: ['cc', 'cpp'],
  typescript: ['javascript', 'js', 'jsx', 'mjs'],
});

type Node = ReturnType<typeof lowlight.highlight>['children'][number];

function draw(node: Node): ComponentChildren {
  if (node.type !== 'element') return node.type === 'text' ? node.value : null;
  return <span class={(node.properties.className as string[]).join(' ')}>{node.children.map(draw)}</span>;
}

/** `language` is a name or a file's extension. */
export const highlight = (text: string, language: string) =>
  /^\w+$/.test(language) && !(language in Object.prototype) && lowlight.registered(language)
    ? lowlight.highlight(language, text).children.map(draw)
    : text;
