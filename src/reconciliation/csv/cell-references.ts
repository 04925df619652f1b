const rowOrCellTag = /<(?:\w+:)?(row|c)(?=[\s/>])([^<>]*)/g
const referenceAttribute = /\sr\s*=\s*["']([A-Z]*)(\d+)["']/

const parseColumn = (letters: string): number =>
  [...letters].reduce((column, letter) => column * 26 + letter.charCodeAt(0) - 64, 0)

const formatColumn = (column: number): string =>
  column === 0
    ? ''
    : formatColumn(Math.floor((column - 1) / 26)) + String.fromCharCode(65 + ((column - 1) % 26))

/**
 * Gives each cell of the worksheet `xml` its reference, which ECMA-376 makes optional and `read-excel-file` requires.
 * `cellCount` is the size of the grid that the reader allocates, however few cells have values.
 */
export function addCellReferences(xml: string): { xml: string; cellCount: number } {
  let [row, column, rowCount, dataRowCount, dataColumnCount] = [0, 0, 0, 0, 0]
  const completed = xml.replace(rowOrCellTag, (tag, name: string, attributes: string) => {
    const [reference, letters = '', digits] = referenceAttribute.exec(attributes) ?? []
    row = reference ? Number(digits) : row + Number(name === 'row')
    rowCount = Math.max(rowCount, row)
    column = name === 'row' ? 0 : parseColumn(letters) || column + 1
    if (name === 'row') return tag
    if (!attributes.endsWith('/')) {
      dataRowCount = rowCount
      dataColumnCount = Math.max(dataColumnCount, column)
    }
    return reference ? tag : tag.replace(/^<[\w:]+/, `$& r="${formatColumn(column)}${row}"`)
  })
  return { xml: completed, cellCount: Math.max(rowCount, dataRowCount * dataColumnCount) }
}
