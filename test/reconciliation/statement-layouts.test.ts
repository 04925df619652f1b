import { Readable } from 'node:stream'
import t from 'tap'
import { readStatement } from '../../src/reconciliation/csv/read-statement.ts'
import { findStatementPeriod } from '../../src/reconciliation/statement-period.ts'
import { StatementTable } from '../../src/reconciliation/statement-table.ts'
import { buildWorkbook } from './workbook.ts'

const [sale, refund, reversed] = ['629300000101', '629300000102', '629300000103']
const expectedAmounts = { [sale]: 125050, [refund]: 1500 }

/** `amounts` has the RRNs with an outstanding amount. */
async function readAmounts(content, format) {
  using table = new StatementTable()
  const bytes = Readable.from([Buffer.from(Array.isArray(content) ? `${content.join('\n')}\n` : content)])
  const file = await readStatement({ name: 'statement', bytes, format }, table)
  const rows = [...table.readRemainingPages()].flat().filter(({ amountMinor }) => amountMinor > 0)
  return { ...file, amounts: Object.fromEntries(rows.map(({ rrn, amountMinor }) => [rrn, amountMinor])) }
}

t.test('usual layouts need no setting', async (t) => {
  const spanish = `Número de referencia;Importe;Moneda\n${sale};1.250,50;USD\n${refund};15,00;USD\n`
  const layouts = {
    spanish,
    'spanish in Windows-1252': Buffer.from(spanish, 'latin1'),
    signs: [
      'Retrieval Reference Number,Transaction Amount,Currency Code',
      `${sale},1250.50,840`,
      `${refund},(15.00),840`,
      `${reversed},9.00,840`,
      `${reversed},9.00-,840`,
    ],
    sides: [
      'rrn,cargo,abono,moneda',
      `${sale},1250.50,,USD`,
      `${refund},0.00,15.00,USD`,
      `${reversed},9,,USD`,
      `${reversed},,9,USD`,
      'Total,1259.50,24.00,',
    ],
    indicator: [
      'rrn,amount,D/C,currency',
      `${sale},1250.50,D,USD`,
      `${refund},15,C,USD`,
      `${reversed},9,DR,USD`,
      `${reversed},9,CR,USD`,
    ],
    'unsigned reversals': [
      'rrn,amount,currency,tipo',
      `${sale},1250.50,USD,COMPRA`,
      `${refund},15,USD,DEVOLUCION`,
      `${reversed},9,USD,COMPRA`,
      `${reversed},9,USD,REVERSO`,
    ],
    'a reversed void': [
      'rrn,amount,currency,type',
      `${sale},1250.50,USD,sale`,
      `${sale},-1250.50,USD,void`,
      `${sale},1250.50,USD,reversal`,
      `${refund},-15,USD,refund`,
    ],
    workbook: buildWorkbook({
      1: { A: 'RRN', B: 'Amount', C: 'Currency' },
      2: { A: Number(sale), B: 1250.5, C: 840 },
      3: { A: refund, B: 15.000000000000002, C: 'USD' },
    }),
  }
  for (const [name, content] of Object.entries(layouts)) {
    const { amounts, defects } = await readAmounts(content)
    t.same([amounts, defects], [expectedAmounts, []], name)
  }
})

t.test('an ambiguous layout names its setting, and is read with it', async (t) => {
  const cases = [
    [
      ['folio,saldo,moneda', `${sale},1250.50,USD`, `${refund},15,USD`],
      /statement.columns.rrn and statement.columns.amount/,
      { columns: { rrn: 'Folio', amount: 'saldo' } },
    ],
    [
      ['RRN          AMOUNT  CURRENCY', `${sale} 1250.50 840`, `${refund}   15.00 840`],
      /statement.widths/,
      { widths: [13, 8, 3] },
    ],
    [
      [`${sale}0125050USD`, `${refund}0001500USD`],
      /statement.widths/,
      { widths: [12, 7, 3], columns: { rrn: '1', amount: '2', currency: '3' }, minorUnits: true },
    ],
    [
      ['rrn,amount,currency', `${sale},000000125050,840`, `${refund},000000001500,840`],
      /statement.minorUnits/,
      { minorUnits: true },
    ],
    [
      ['rrn,amount,currency,status', `${sale},1250.50,USD,OK`, `${refund},15,USD,OK`, `${reversed},9,USD,R1`],
      /status "R1".*statement.status/,
      { status: { notPosted: ['r1'] } },
    ],
    [
      ['rrn,debit,credit,currency', `${sale},1250.50,,USD`, `${refund},,-15,USD`],
      /statement.minusSign/,
      { minusSign: 'redundant' },
    ],
    [
      [
        'rrn,amount,currency,type',
        `${sale},1250.50,USD,05`,
        `${refund},15,USD,06`,
        `${reversed},9,USD,05`,
        `${reversed},9,USD,25`,
      ],
      /statement.types.reversal/,
      { types: { reversal: ['25'] } },
    ],
  ]
  for (const [lines, message, format] of cases) {
    await t.rejects(readAmounts(lines), message)
    t.same((await readAmounts(lines, format)).amounts, expectedAmounts, JSON.stringify(format))
  }
  await t.rejects(readAmounts('PK\x03\x04'), /not a complete .xlsx/)
})

t.test("the file's other amounts decide a thousands separator, unless they disagree", async (t) => {
  const lines = ['rrn;amount;currency', `${sale};15.000;CLP`, `${refund};15,00;USD`]
  t.same((await readAmounts(lines)).amounts, { [sale]: 15000, [refund]: 1500 })
  await t.rejects(readAmounts([...lines, `${reversed};9.50;USD`]), /line 2: .*ambiguous/)
})

t.test('a fee is listed apart, and any other row without an RRN is a defect', async (t) => {
  const lines = [
    'rrn,amount,currency,concepto',
    `${sale},1250.50,USD,Comision Federal`,
    `${sale},3.00,USD,Comisión`,
    ',12.50,USD,Cuota mensual',
  ]
  const { amounts, otherRows, defects } = await readAmounts([...lines, 'Total,1266.00,,'])
  t.same(
    [amounts, otherRows.rows.map(({ amount }) => amount), defects],
    [{ [sale]: 125050 }, ['3.00', '12.50'], []],
  )
  t.match((await readAmounts([...lines, ',7.00,USD,venta'])).defects, [/line 5: the row has no RRN/])
})

t.test('a total must agree with both the debits and the credits', async (t) => {
  const lines = ['rrn,debit,credit,currency', `${refund},,15.00,USD`]
  t.match((await readAmounts([...lines, 'Total,1250.50,15.00,'])).defects, [/the total differs/])
  t.same((await readAmounts([...lines, 'Total credits,,15.00,'])).verifiedCurrencies, new Set())
})

t.test('the period comes from the name or the title', async (t) => {
  const findPeriod = (name, settings = {}, titleLines = []) =>
    Object.values(findStatementPeriod({ name, titleLines }, settings, { timeZone: 'America/Caracas' }))
      .map((atMs) => new Date(atMs).toISOString().slice(5, 16))
      .join(' ')
  const day = '10-20T04:00 10-21T04:00'
  t.equal(findPeriod('bank_20261020.csv'), day)
  t.equal(findPeriod('2026-10-21.csv', { sentNextDay: true }), day)
  t.equal(findPeriod('LIQ201026.txt', { datePattern: 'liqDDMMYY' }), day)
  t.equal(findPeriod('2026-10-20_2026-10-22.csv'), '10-20T04:00 10-23T04:00')
  t.equal(findPeriod('20261020T1800Z_20261020T1900Z.csv'), '10-20T18:00 10-20T19:00')
  const titleLines = ['Periodo: 20/10/2026', 'Impreso: 21/10/2026']
  t.equal(findPeriod('x.csv', { period: 'contents', datePattern: 'Periodo: DD/MM/YYYY' }, titleLines), day)
  t.throws(
    () => findPeriod('x.csv', { period: 'contents', datePattern: 'DD/MM/YYYY' }, titleLines),
    /separate lines/,
  )
  t.throws(() => findPeriod('20-10-2026.csv'), /has no date.*statement.datePattern/)
  t.throws(() => findPeriod('2026-02-30.csv'), /no valid date/)
})

t.test("a statement's date is the business day that ends or starts at cutover", async (t) => {
  const findPeriod = (cutover) =>
    Object.values(
      findStatementPeriod({ name: '2026-10-20.csv', titleLines: [] }, {}, { timeZone: 'UTC', cutover }),
    )
  t.same(findPeriod('23:00'), [Date.UTC(2026, 9, 19, 23), Date.UTC(2026, 9, 20, 23)])
  t.same(findPeriod('02:00'), [Date.UTC(2026, 9, 20, 2), Date.UTC(2026, 9, 21, 2)])
})

t.test('a small workbook with one distant cell is refused before its grid is allocated', async (t) => {
  const workbook = buildWorkbook({ 1: { A: 'RRN', B: 'Amount' }, 1048576: { XFD: 1 } })
  await t.rejects(readAmounts(workbook), /span over 20000000 cells; save it as CSV/)
})

t.test('a workbook whose cells have no references is read in order', async (t) => {
  const cellsByRow = {
    1: { A: 'RRN', B: 'Amount', C: 'Currency' },
    2: { A: sale, B: 1250.5, C: 'USD' },
    3: { A: refund, B: 15, C: 'USD' },
  }
  t.same((await readAmounts(buildWorkbook(cellsByRow, { hasReferences: false }))).amounts, expectedAmounts)
})

t.test('an error shows no control character of the cell that it quotes', async (t) => {
  await t.rejects(readAmounts(`rrn,amount,currency\n${sale},1.00,\u001b[2JUSD\n`), /currency "\uFFFD\[2JUSD"/)
})
