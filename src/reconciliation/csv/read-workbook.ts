import { buffer } from 'node:stream/consumers'
import { stringify } from 'csv-stringify/sync'
import { addCellReferences } from './cell-references.ts'
import type { DecimalMark } from './format.ts'
import { StatementParseError } from './parse-cells.ts'

/** A workbook is read into memory, so its size is limited, both compressed and expanded. */
const maxWorkbookBytes = 128 * 2 ** 20
const maxCellCount = 20_000_000

export const isWorkbook = (head: Buffer): boolean => head.toString('latin1', 0, 4) === 'PK\x03\x04'

function assertWorkbookSize(byteCount: number): void {
  if (byteCount > maxWorkbookBytes)
    throw new StatementParseError(`the workbook holds over ${maxWorkbookBytes / 2 ** 20} MiB; save it as CSV`)
}

async function* limitSize(bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let byteCount = 0
  for await (const chunk of bytes) {
    byteCount += chunk.length
    assertWorkbookSize(byteCount)
    yield chunk
  }
}

/** Converts the sheets of an .xlsx file, in order, to one tab-separated text. */
export async function convertWorkbook(
  bytes: AsyncIterable<Buffer>,
  decimalMark: DecimalMark,
): Promise<Buffer> {
  const [{ default: readSheets }, { strFromU8, unzipSync, zipSync }] = await Promise.all([
    import('read-excel-file/node'),
    import('fflate'),
  ])
  const file = await buffer(limitSize(bytes))
  try {
    let expandedBytes = 0
    const filter = ({ originalSize, name }: { originalSize: number; name: string }): boolean => {
      expandedBytes += originalSize
      assertWorkbookSize(expandedBytes)
      return /\.(xml|rels)$/.test(name)
    }
    const parts = unzipSync(file, { filter })
    let cellCount = 0
    for (const [name, part] of Object.entries(parts)) {
      const xml = strFromU8(part)
      if (!/<(\w+:)?sheetData\b/.test(xml)) continue
      const sheet = addCellReferences(xml)
      cellCount += sheet.cellCount
      parts[name] = Buffer.from(sheet.xml)
    }
    if (cellCount > maxCellCount)
      throw new StatementParseError(`the workbook's sheets span over ${maxCellCount} cells; save it as CSV`)
    const rows = (await readSheets(Buffer.from(zipSync(parts, { level: 0 })))).flatMap((sheet) => sheet.data)
    const cast = {
      number: (value: number) => formatNumber(value, decimalMark),
      date: (value: Date) => value.toISOString().slice(0, 10),
    }
    return Buffer.from(stringify(rows, { delimiter: '\t', cast }))
  } catch (error) {
    if (error instanceof StatementParseError) throw error
    throw new StatementParseError('it is a ZIP archive, but not a complete .xlsx workbook')
  }
}

/** A spreadsheet keeps 15 significant digits. A fourth decimal prevents three from being read as thousands. */
const formatNumber = (value: number, decimalMark: DecimalMark): string =>
  String(Number(value.toPrecision(15)))
    .replace(/\.\d{3}$/, '$&0')
    .replace('.', decimalMark)
