import { Lexer, type Token } from 'marked';

/** More text can change the last blocks, as when a line of dashes makes a heading of the one above. */
const UNSETTLED = 3;

/** Splits a growing text into blocks. It reads only the end again, and earlier blocks keep their identity. */
export class Blocks {
  private settled: Token[] = [];
  private settledText = '';

  of(given: string) {
    const text = given.replace(/\r\n?/g, '\n');
    if (!text.startsWith(this.settledText)) [this.settled, this.settledText] = [[], ''];
    const rest = text.slice(this.settledText.length);
    const fresh = lex(rest);
    const blocks = [...this.settled, ...fresh];

    // A link's definition is left out of the tokens, so their lengths do not always add up.
    const done = fresh.slice(0, -UNSETTLED);
    const doneText = done.map(({ raw }) => raw).join('');
    if (rest.startsWith(doneText)) {
      this.settled.push(...done);
      this.settledText += doneText;
    }
    return blocks;
  }
}

function lex(text: string): Token[] {
  try {
    return Lexer.lex(text, { gfm: true, breaks: true });
  } catch {
    // Nested deeply enough, it overflows the stack.
    return [{ type: 'code', raw: text, text }];
  }
}
