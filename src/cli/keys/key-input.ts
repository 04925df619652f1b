import { createInterface } from 'node:readline'
import { readStdinText } from '../stdin.ts'

const maxInputBytes = 65_536

/** The non-blank lines of standard input. A terminal does not echo them, and a blank line ends its input. */
export async function readSecretLines(): Promise<string[]> {
  const lines = process.stdin.isTTY
    ? await promptForLines()
    : (await readStdinText(maxInputBytes)).split(/[\r\n]+/)
  const nonBlankLines = lines.map((line) => line.trim()).filter((line) => line !== '')
  if (nonBlankLines.length === 0) throw new Error('standard input is empty; give the key there, in hex')
  return nonBlankLines
}

async function promptForLines(): Promise<string[]> {
  console.error('Type each line, which is not shown. End with an empty line.')
  const lines: string[] = []
  using reader = createInterface({ input: process.stdin, terminal: true, historySize: 0 })
  // In raw mode, Ctrl+C would otherwise end the input and import the components typed so far.
  reader.on('SIGINT', () => process.exit(130))
  for await (const line of reader) {
    if (line.trim() === '') break
    console.error(`Line ${lines.push(line)} read.`)
  }
  return lines
}

/** Key forms print hex in groups. */
export const removeSeparators = (line: string): string => line.replace(/^0x|[\s:-]/gi, '')

export function parseComponent(line: string, index: number): Buffer {
  const hex = removeSeparators(line)
  if (/^(?:[\da-f]{2})+$/i.test(hex)) return Buffer.from(hex, 'hex')
  throw new Error(`component ${index + 1} is not an even count of hex digits; a TR-31 key block needs --kek`)
}
