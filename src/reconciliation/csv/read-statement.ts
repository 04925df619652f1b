import { createHash } from 'node:crypto'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { CsvError, parse } from 'csv-parse'
import type { StatementTable } from '../statement-table.ts'
import { findLayout, getCsvOptions, splitRecord } from './detect-layout.ts'
import { getDecimalMark, type StatementFormat } from './format.ts'
import { AmbiguousAmountError, StatementParseError } from './parse-cells.ts'
import { convertWorkbook, isWorkbook } from './read-workbook.ts'
import { type FileSummary, RowReader } from './row-reader.ts'

export interface StatementSource {
  readonly name: string
  readonly bytes: AsyncIterable<Buffer>
  readonly format?: StatementFormat
}

const headBytes = 65_536
const maxErrorCount = 10

/** The file cannot be opened, or is invalid or ambiguous. */
export class UnreadableStatementError extends Error {
  /** `StatementFormat.decimal` would resolve at least one of the errors. */
  readonly needsDecimalMark: boolean

  constructor(message: string, { needsDecimalMark = false } = {}) {
    super(message)
    this.needsDecimalMark = needsDecimalMark
  }
}

/** Fills `table`, or throws `UnreadableStatementError` with the lines that are invalid or ambiguous. */
export async function readStatement(
  source: StatementSource,
  table: StatementTable,
): Promise<FileSummary & { sha256: string }> {
  const { format = {} } = source
  const hash = createHash('sha256')
  const errorMessages: string[] = []
  let needsDecimalMark = false
  let line = 1
  try {
    const { head, allBytes } = await openText(source.bytes, format)
    const layout = findLayout(head, format)
    const reader = new RowReader(table, layout, format)
    const parser = parse(getCsvOptions(layout.delimiter)).on('data', (record: string[]) => {
      const cells = splitRecord(record, format)
      try {
        if (errorMessages.length < maxErrorCount) reader.readRecord(cells, line)
      } catch (error) {
        needsDecimalMark ||= error instanceof AmbiguousAmountError
        if (error instanceof StatementParseError) errorMessages.push(`line ${line}: ${error.message}`)
        else parser.destroy(error as Error)
        if (errorMessages.length === maxErrorCount)
          parser.destroy(new StatementParseError('there may be more'))
      }
      line += 1 + countLineBreaks(cells)
    })
    let lastBytes = Buffer.alloc(0)
    async function* trackLastBytes(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
      for await (const chunk of chunks) {
        lastBytes = Buffer.concat([lastBytes, chunk.subarray(-2)]).subarray(-2)
        hash.update(chunk)
        yield chunk
      }
    }
    await pipeline(allBytes, trackLastBytes, parser)
    // Two bytes, because a line break is that long in UTF-16.
    if (errorMessages.length === 0)
      return {
        ...reader.summarizeFile(/[\r\n]\0?$/.test(lastBytes.toString('latin1'))),
        sha256: hash.digest('hex'),
      }
  } catch (error) {
    // The parser's own message may quote a cell.
    if (error instanceof CsvError)
      errorMessages.push(`line ${line}: a quote is never closed, or the row is over 64 KiB`)
    else if (error instanceof StatementParseError || (error instanceof Error && 'syscall' in error))
      errorMessages.push(error.message)
    else throw error
  }
  const message = [`${source.name} cannot be read, so nothing was applied:`, ...errorMessages].join('\n  ')
  throw new UnreadableStatementError(message, { needsDecimalMark })
}

const countLineBreaks = (cells: string[]): number =>
  cells.reduce((sum, cell) => sum + (cell.match(/\r\n?|\n/g)?.length ?? 0), 0)

async function openText(bytes: AsyncIterable<Buffer>, format: StatementFormat): ReturnType<typeof peekHead> {
  const file = await peekHead(bytes)
  if (!isWorkbook(file.head)) return file
  const text = await convertWorkbook(file.allBytes, getDecimalMark(format) ?? '.')
  return { head: text.subarray(0, headBytes), allBytes: Readable.from([text]) }
}

/** A pipe can be read only once, so `allBytes` yields `head` again before the rest. */
async function peekHead(
  bytes: AsyncIterable<Buffer>,
): Promise<{ head: Buffer; allBytes: AsyncIterable<Buffer> }> {
  const rest = bytes[Symbol.asyncIterator]()
  let head = Buffer.alloc(0)
  for (let next = await rest.next(); !next.done; next = await rest.next()) {
    head = Buffer.concat([head, next.value])
    if (head.length >= headBytes) break
  }
  async function* readAllBytes(): AsyncGenerator<Buffer> {
    yield head
    yield* { [Symbol.asyncIterator]: () => rest }
  }
  return { head, allBytes: readAllBytes() }
}
