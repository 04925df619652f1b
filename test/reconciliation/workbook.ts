import { strToU8, zipSync } from 'fflate'

const relationshipsNamespace = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships'

const formatCell = (reference, value) =>
  typeof value === 'number'
    ? `<c r="${reference}"><v>${value}</v></c>`
    : `<c r="${reference}" t="inlineStr"><is><t>${value}</t></is></c>`

/** An .xlsx file with one sheet. `cellsByRow` has each row's values by column letter, by row number. */
export function buildWorkbook(cellsByRow, { hasReferences = true } = {}) {
  const rows = Object.entries(cellsByRow).map(([number, cells]) => {
    const formatted = Object.entries(cells).map(([column, value]) => formatCell(column + number, value))
    return `<row r="${number}">${formatted.join('')}</row>`
  })
  const entries = {
    'xl/workbook.xml': `<workbook xmlns:r="${relationshipsNamespace}"><sheets><sheet name="Day" sheetId="1" r:id="rId1"/></sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': `<Relationships><Relationship Id="rId1" Type="${relationshipsNamespace}/worksheet" Target="worksheets/sheet1.xml"/></Relationships>`,
    'xl/worksheets/sheet1.xml': `<worksheet><sheetData>${hasReferences ? rows.join('') : rows.join('').replaceAll(/ r="\w+"/g, '')}</sheetData></worksheet>`,
  }
  return zipSync(Object.fromEntries(Object.entries(entries).map(([name, xml]) => [name, strToU8(xml)])))
}
