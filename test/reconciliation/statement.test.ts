import { readFileSync } from 'node:fs'
import t from 'tap'
import { readStatement } from '../../src/reconciliation/csv/read-statement.ts'
import { StatementTable } from '../../src/reconciliation/statement-table.ts'
import { buildCsv, createSource } from './support.ts'

async function readRows(content, decimal) {
  using table = new StatementTable()
  await readStatement(createSource(content, decimal), table)
  return [...table.readRemainingPages()]
    .flat()
    .map(({ rrn, amountMinor, currency }) => [rrn, amountMinor, currency])
}

const readFixture = (name) =>
  readFileSync(new URL(`../../fixtures/statements/${name}`, import.meta.url), 'utf8')
const rrn = '629300000101'

t.test('a statement reads the same however it was saved', async (t) => {
  const plain = readFixture('plain.csv')
  const saved = {
    plain,
    spreadsheet: readFixture('spreadsheet.csv'),
    tabs: plain.replaceAll(',', '\t'),
    'UTF-16': Buffer.from(`\ufeff${plain.replaceAll(',', '\t').replaceAll('\n', '\r\n')}`, 'utf16le'),
    'old Mac line ends': plain.replaceAll('\n', '\r'),
    'a separator hint': `sep=;\n${plain.replaceAll(',', ';')}`,
    'all quoted, with spaces': plain.replace(/[^,\n]+/g, ' "$&" '),
    'trailing commas': plain.replace(/(?<=\d)\n/g, ',\n'),
    'a second page and a footer': plain.replace('629300000103', 'Page 1\n\nrrn,amount,currency\n$&'),
  }
  for (const [name, content] of Object.entries(saved)) {
    const expected = [
      ['629300000101', 125000, '928'],
      ['629300000102', 0, '928'],
      ['629300000103', 1990, '840'],
      ['629300000104', 15000, '392'],
      ['629300000105', 123456789, '032'],
    ]
    t.same(await readRows(content), expected, name)
  }
})

t.test('amounts', async (t) => {
  const cases = [
    ['"1,250.50",USD', 125050],
    ['1 250.5,USD', 125050],
    ["1'250.50,CHF", 125050],
    ['"$1,250.50",USD', 125050],
    ['1250.500,USD', 125050],
    ['0.000,USD', 0],
    ['1000,USD', 100000],
    ['1.250,KWD', 1250],
    ['1.250.000,CLP', 1250000],
    ['1.23456789E+06,USD', 123456789],
    ['1.25000E+02,USD', 12500],
    ['1.5000E+04,JPY', 15000],
  ]
  for (const [cells, minor] of cases)
    t.equal((await readRows(buildCsv(`${rrn},${cells}`)))[0][1], minor, cells)
  t.equal((await readRows(buildCsv(`${rrn},1.250,USD`), 'point'))[0][1], 125)
  t.equal((await readRows(buildCsv(`${rrn},1.250,USD`), 'comma'))[0][1], 125000)
})

t.test('RRNs that a spreadsheet changed without losing a digit', async (t) => {
  const cases = {
    100000101: '000100000101',
    "'629300000101": rrn,
    '"=""629300000101"""': rrn,
    '629300000101.0': rrn,
    '"629,300,000,101"': rrn,
    '6.29300000101E+11': rrn,
    '6293e0000011': '6293E0000011',
  }
  for (const [cell, expected] of Object.entries(cases))
    t.equal((await readRows(buildCsv(`${cell},1,USD`)))[0][0], expected)
})

t.test('what is ambiguous names its line and its cause', async (t) => {
  const cases = [
    ['6.293E+11,0.00,928', /line 3: rrn "6.293E\+11" lost digits/],
    ['101,0.00,928', /line 3: rrn "101" is not the 12/],
    [',5.00,928', /line 3: rrn is empty/],
    [`${rrn},1.250,928`, /line 3: .*statement.decimal to point for 1.25, or to comma for 1250/],
    [`${rrn},"1,250",JPY`, /line 3: .*ambiguous/],
    [`${rrn},1.23E+06,928`, /line 3: .*has an exponent/],
    [`${rrn},,928`, /line 3: amount is empty/],
    [`${rrn},--5.00,928`, /line 3: .*is not a decimal/],
    [`${rrn},0.001,928`, /line 3: .*more than the currency's 2 decimals/],
    [`${rrn},000000125000,928`, /line 3: .*minor units/],
    [`${rrn},0,50,928`, /line 3: it has more cells/],
    [`${rrn},5.00,bolivar`, /line 3: currency "bolivar"/],
    [rrn, /line 3: currency is empty/],
    ['62930', /line 3: rrn "62930"/],
    [`${rrn};5.00;928`, /line 3: /],
    ['629300000100,5.00,928', /line 3: rrn 629300000100 is also on line 2/],
    [`${rrn},"5.00,928`, /line 3: a quote is never closed/],
    ['4111111111111111,5.00,928', /line 3: rrn "\*{4}"/],
  ]
  for (const [row, message] of cases)
    await t.rejects(readRows(buildCsv('629300000100,0.00,928', row)), message, row)

  const noted = 'rrn,currency,amount,note\n'
  await t.rejects(readRows(`${noted}${rrn},928,0,50,`), /line 2: it has more cells/)
  await t.rejects(readRows(`${noted}${rrn},928,0,"a\n629300000102,928,5,b"`), /line 2: a quote .* swallows/)
  await t.rejects(readRows(`${noted}${rrn},928,0,"two\nlines"\n\n629300000102,928,x,`), /line 5: amount "x"/)
  await t.rejects(readRows(`${rrn},5,928\n${buildCsv()}`), /line 1: a row is above the header/)
  await t.rejects(
    readRows('rrn,amount,Amount,currency'),
    /columns 2 and 3 could both be amount; set statement.columns.amount/,
  )
  await t.rejects(readRows('rrn;saldo;currency'), /a column named amount\./)
  await t.rejects(readRows(''), /no header/)
})
