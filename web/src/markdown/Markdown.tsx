// Markdown from a model, which a web page may have told what to write. Tokens become elements one by
// one, so HTML in a reply is only ever text.

import type { MarkedToken, Token, Tokens } from 'marked';
import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { Blocks } from './blocks';
import { CodeBlock } from './Code';
import { Image, InlineCode, Link } from './Link';
import './markdown.css';

const MAX_DEPTH = 24;
const NAMED: Partial<Record<string, string>> = {
  amp: '&',
  lt: '<',
  gt: '>',
  quot: '"',
  apos: "'",
  nbsp: '\u00a0',
};

const decode = (text: string) =>
  text.replace(/&(?:#(\d{1,6})|(amp|lt|gt|quot|apos|nbsp));/g, (whole, code?: string, name?: string) =>
    code ? String.fromCodePoint(Number(code)) : (NAMED[name ?? ''] ?? whole),
  );

function Table({ table, inner }: { table: Tokens.Table; inner: (tokens: Token[]) => ComponentChildren }) {
  const cells = (row: Tokens.TableCell[], Cell: 'th' | 'td') => (
    <tr>
      {row.map(({ tokens, align }, index) => (
        <Cell key={index} style={{ textAlign: align }}>
          {inner(tokens)}
        </Cell>
      ))}
    </tr>
  );
  return (
    <div class="table" tabIndex={0}>
      <table>
        <thead>{cells(table.header, 'th')}</thead>
        <tbody>{table.rows.map((row) => cells(row, 'td'))}</tbody>
      </table>
    </div>
  );
}

function draw(token: MarkedToken, depth: number): ComponentChildren {
  if (depth > MAX_DEPTH) return token.raw;
  const inner = (tokens: Token[]) => tokens.map((child) => draw(child as MarkedToken, depth + 1));
  switch (token.type) {
    case 'paragraph':
      return <p>{inner(token.tokens)}</p>;
    case 'heading':
      return <h2 data-depth={token.depth}>{inner(token.tokens)}</h2>;
    case 'blockquote':
      return <blockquote>{inner(token.tokens)}</blockquote>;
    case 'list':
      return token.ordered ? (
        <ol start={Number(token.start)}>{inner(token.items)}</ol>
      ) : (
        <ul>{inner(token.items)}</ul>
      );
    case 'list_item':
      return <li data-checked={token.task ? String(token.checked) : undefined}>{inner(token.tokens)}</li>;
    case 'table':
      return <Table table={token} inner={inner} />;
    case 'code':
      return <CodeBlock text={token.text} language={token.lang?.split(' ')[0]} />;
    case 'strong':
    case 'em':
    case 'del':
      return <token.type>{inner(token.tokens)}</token.type>;
    case 'hr':
    case 'br':
      return <token.type />;
    case 'codespan':
      return <InlineCode text={token.text} />;
    case 'link':
      return <Link href={token.href}>{inner(token.tokens)}</Link>;
    case 'image':
      return <Image href={token.href} alt={token.text} />;
    case 'text':
      return token.tokens ? inner(token.tokens) : decode(token.text);
    case 'escape':
      return token.text;
    case 'html':
      return token.block ? <p class="verbatim">{token.raw.trimEnd()}</p> : token.raw;
    default:
      return null;
  }
}

/** Preact skips an element that it has seen before, so a settled block costs nothing as the reply grows. */
function Block({ token }: { token: Token }) {
  return <>{useMemo(() => draw(token as MarkedToken, 0), [token])}</>;
}

export function Markdown({ text }: { text: string }) {
  const [blocks] = useState(() => new Blocks());
  return (
    <div class="markdown">
      {blocks.of(text).map((token, index) => (
        <Block key={index} token={token} />
      ))}
    </div>
  );
}
