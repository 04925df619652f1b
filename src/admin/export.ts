import { stringify } from 'csv-stringify/sync'
import { toOperationView } from '../api-contract/operation-view.ts'
import type { OperationView } from '../api-contract/types.ts'
import type { Operation } from '../domain/operation.ts'
import type { Period } from '../store/paginated-queries.ts'
import type { Store } from '../store/store.ts'

const columns: Record<string, (view: OperationView, operation: Operation) => string | null | undefined> = {
  id: (view) => view.idAutorizacion,
  created_at: (view) => view.creadoEn,
  client: (_, { client }) => client,
  channel: (_, { channel }) => channel,
  issuer: (_, { issuer }) => issuer,
  kind: (_, { kind }) => kind,
  original_id: (view) => view.idOriginal,
  result: (view) => view.resultado,
  state: (view) => view.estado,
  response_code: (view) => view.codigoRespuesta,
  authorization_code: (view) => view.codigoAutorizacion,
  requested: (view) => view.monto.solicitado,
  approved: (view) => view.monto.aprobado,
  captured: (view) => view.monto.capturado,
  refunded: (view) => view.monto.devuelto,
  currency: (view) => view.monto.moneda,
  bin: (view) => view.tarjeta.bin,
  last4: (view) => view.tarjeta.ultimos4,
  terminal: (view) => view.terminal,
  stan: (view) => view.stan,
  rrn: (view) => view.rrn,
  acquirer_stan: (_, { acquirer }) => acquirer?.stan,
  acquirer_rrn: (_, { acquirer, reference }) => acquirer && reference,
  reference: (_, { acquirer, reference }) => (acquirer ? null : reference),
  rate_reference: (view) => view.referenciaTasa,
  reversal_state: (view) => view.reverso?.estado,
  reversal_confirmed_at: (view) => view.reverso?.confirmadoEn,
  trace_id: (view) => view.traceId,
  merchant_id: (_, { request }) => request.merchantId?.trimEnd(),
  issuer_rrn: (_, { hostRrn }) => hostRrn,
  sales_channel: (view) => view.canal,
  installments: (view) => view.cuotas?.toString(),
  descriptor: (view) => view.descriptor,
  eci: (view) => view.autenticacion3ds?.eci,
  token_id: (view) => view.idToken,
  initiator: (view) => view.iniciador,
  recurring: (view) => view.recurrencia?.toString(),
  avs_result: (view) => view.verificacion?.avs,
  cvv_result: (view) => view.verificacion?.cvv,
  network_reference: (_, { result }) => result?.cardChecks?.networkReference,
  decline_reason: (view) => view.rechazo?.motivo,
  metadata: (view) => view.metadatos && JSON.stringify(view.metadatos),
  authorized: (view) => view.monto.autorizado,
  released: (view) => view.monto.liberado,
  final_capture: (_, { kind, isNonFinalCapture }) => (kind === 'CAPTURA' ? String(!isNonFinalCapture) : null),
  expires_at: (view) => view.venceEn,
  business_date: (_, { assignment }) => assignment?.businessDate,
  batch: (_, { assignment }) => (assignment?.batch ? String(assignment.batch) : null),
}

/** Also escapes after `;`, a tab or whitespace: a spreadsheet may split or trim where CSV does not. */
const escapeFormulas = (cell: string): string => cell.replace(/(^|[;\t\r\n])(?=[\s"]*[-=+@＝＋－＠])/g, "$1'")

type Row = Record<string, string | null>

/** Yields pages of the operations that `clients` created in `period`, oldest first. */
async function* readRowPages(store: Store, clients: string[], period: Period): AsyncGenerator<Row[]> {
  const { paginated } = store.queries
  const toRow = (operation: Operation): Row => {
    const view = toOperationView(operation)
    return Object.fromEntries(
      Object.entries(columns).map(([name, getCell]) => [name, getCell(view, operation) ?? null]),
    )
  }
  for await (const cursors of paginated.readCursors(clients, period)) {
    for await (const page of paginated.readBySeqs(cursors.map(([, seq]) => seq))) yield page.map(toRow)
  }
}

export async function* exportCsv(store: Store, clients: string[], period: Period): AsyncGenerator<string> {
  yield stringify([Object.keys(columns)])
  for await (const rows of readRowPages(store, clients, period)) {
    const cells = rows.map((row) => Object.values(row).map((cell) => escapeFormulas(cell ?? '')))
    yield stringify(cells, { quoted_match: /[;\t\r\n]/ })
  }
}

/** Yields one JSON array, with one row per line. */
export async function* exportJson(store: Store, clients: string[], period: Period): AsyncGenerator<string> {
  let rowCount = 0
  yield '['
  for await (const rows of readRowPages(store, clients, period)) {
    yield rows.map((row) => `${rowCount++ === 0 ? '' : ','}\n${JSON.stringify(row)}`).join('')
  }
  yield '\n]\n'
}
