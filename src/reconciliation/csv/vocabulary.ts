import type { ColumnRole, RowType, StatementFormat } from './format.ts'

/** Keeps only ASCII letters and digits, so that a name matches in any letter case and any 8-bit encoding. */
export const normalizeName = (text: string): string =>
  text.toLowerCase().replace(/[^a-z\d]/g, '') || text.trim().toLowerCase()

/** The normalized forms of each of `names`: with its accented letters dropped, and with them unaccented. */
export const listSpellings = (names: readonly string[]): string[] =>
  names.flatMap((name) => [normalizeName(name.normalize('NFC')), normalizeName(name.normalize('NFD'))])

const defineNames = (names: string): ReadonlySet<string> => new Set(listSpellings(names.split('|')))

/** The usual names of each column, in tiers. The first tier that matches a header is used. */
export const columnNames: Record<ColumnRole, readonly ReadonlySet<string>[]> = {
  rrn: [
    'rrn',
    'retrieval reference number|retrieval reference|retrieval ref|retrieval ref no|retrieval ref number|de37|número de referencia de recuperación',
    'reference|reference number|reference no|ref|ref no|ref number|referencia|número de referencia|número referencia|nro referencia|nro de referencia|no referencia|no de referencia|num referencia|n referencia|n de referencia',
  ].map(defineNames),
  amount: [
    'amount',
    'transaction amount|txn amount|tran amount|amt|de4|monto|importe|monto transacción|monto de la transacción|importe de la transacción|monto de la operación|importe de la operación',
    'gross amount|outstanding amount|monto bruto|importe bruto|valor',
  ].map(defineNames),
  debit: ['debit|debits|debit amount|dr|débito|débitos|cargo|cargos|debe'].map(defineNames),
  credit: ['credit|credits|credit amount|cr|crédito|créditos|abono|abonos|haber'].map(defineNames),
  indicator: [
    'dc|cd|dh|dr cr|cr dr|debit credit|credit debit|debit credit indicator|credit debit indicator|dc indicator|dr cr indicator|débito crédito|cargo abono|debe haber|naturaleza|sign|signo',
  ].map(defineNames),
  currency: [
    'currency',
    'currency code|transaction currency|transaction currency code|txn currency|ccy|de49|moneda|divisa|código de moneda|código moneda|cod moneda',
  ].map(defineNames),
  type: [
    'transaction type|txn type|entry type|tipo de transacción|tipo de operación|tipo de movimiento|tipo transacción|tipo operación|tipo movimiento',
    'type|tipo',
    'kind|movimiento',
    'concepto',
    'description|descripción',
  ].map(defineNames),
  status: ['status|transaction status|estado|estatus'].map(defineNames),
}

// Each value must fill its cell: "reversal declined" is no reversal, and a merchant's name is no fee.
const usualTypes: Record<RowType, string> = {
  debit: 'd|dr|db|debit|débito|cargo|debe|+',
  credit: 'c|cr|h|credit|crédito|abono|haber|-',
  reversal:
    'reversal|purchase reversal|sale reversal|refund reversal|void|reverso|reversa|reversión|reverso compra|reverso de compra|reverso de venta|anulación|anulación de compra',
  fee: 'fee|fees|commission|tax|vat|interchange fee|comisión|comisiones|impuesto|iva',
}
const usualPostedStatuses =
  'ok|00|approved|posted|settled|cleared|completed|success|aprobada|aprobado|aplicada|aplicado|liquidada|liquidado'

/** Describes a row that has no RRN as the bank's own charge. */
export const feeDescription =
  /\b(?:fees?|commissions?|service charge|interest|tax|vat|comisi|impuesto|iva\b|inter.{1,2}s\b|intereses|mantenimiento|cuota|arancel|retenci)/i

/** Classifies the values of the type, indicator and status columns. The values of `format` take precedence. */
export class CellVocabulary {
  readonly #types = new Map<string, RowType>()
  readonly #isPostedByStatus = new Map<string, boolean>()

  constructor({ types = {}, status = {} }: StatementFormat) {
    const usualEntries = Object.entries(usualTypes).map(([type, names]) => [type, names.split('|')] as const)
    for (const [type, names] of [...usualEntries, ...Object.entries(types)])
      for (const name of listSpellings(names)) this.#types.set(name, type as RowType)
    for (const name of listSpellings([...usualPostedStatuses.split('|'), ...(status.posted ?? [])]))
      this.#isPostedByStatus.set(name, true)
    for (const name of listSpellings(status.notPosted ?? [])) this.#isPostedByStatus.set(name, false)
  }

  findType(cell: string): RowType | undefined {
    return cell === '' ? undefined : this.#types.get(normalizeName(cell))
  }

  /** Undefined if `cell` is in neither list. */
  isPostedStatus(cell: string): boolean | undefined {
    return this.#isPostedByStatus.get(normalizeName(cell))
  }
}
