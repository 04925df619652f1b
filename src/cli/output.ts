/** Control characters in stored text must not reach a terminal. */
const replaceControlCharacters = (text: string): string => text.replace(/\p{Cc}/gu, '?')

export function printResult(json: boolean | undefined, result: unknown, formatLines: () => string[]): void {
  console.log(json ? JSON.stringify(result) : formatLines().map(replaceControlCharacters).join('\n'))
}

export function formatTable(header: string[], rows: string[][]): string[] {
  if (rows.length === 0) return []
  const allRows = [header, ...rows]
  const widths = header.map((_, column) =>
    allRows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  )
  return allRows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  )
}

export function warnIfTruncated(entries: unknown[], { limit }: { limit: number }): void {
  if (entries.length === limit) console.error(`These are the first ${limit}; --limit shows more.`)
}
