import { exportCsv, exportJson } from '../../admin/export.ts'
import { listPendingReversals, toReversalView } from '../../admin/pending-reversals.ts'
import { resolveReversal, retryAllReversals, retryReversal } from '../../admin/reversal-actions.ts'
import { findByIdOrRrn, searchOperations } from '../../admin/search.ts'
import { readStatus } from '../../admin/status.ts'
import { buildTimeline } from '../../admin/timeline.ts'
import { toOperationView } from '../../api-contract/operation-view.ts'
import { listClientNames } from '../../clients/client-names.ts'
import { resolveIssuerProfile } from '../../config/resolve-issuers.ts'
import type { Operation } from '../../domain/operation.ts'
import { loadDialect } from '../../iso/dialect/dialect.ts'
import { readAuditLog } from '../../store/audit-log.ts'
import type { Store } from '../../store/store.ts'
import type { ConfigOptions } from '../options.ts'
import { printResult, warnIfTruncated } from '../output.ts'
import { createStdoutWriter, openOperatorContext, type PeriodOptions, parsePeriod } from './context.ts'
import { formatAuditEntries, formatOperation, formatReversals, formatStatus } from './format.ts'

type ListOptions = ConfigOptions & { limit: number }

export async function printStatus(options: ConfigOptions): Promise<void> {
  await using operator = await openOperatorContext(options)
  const gatewayStatus = await readStatus(
    operator.store,
    operator.config.issuers.map(({ name }) => name),
  )
  printResult(options.json, gatewayStatus, () => formatStatus(gatewayStatus))
  if (gatewayStatus.needsAttention.length > 0) process.exitCode = 1
}

export async function showOperation(query: string, options: ConfigOptions): Promise<void> {
  await using operator = await openOperatorContext(options)
  const { store, config } = operator
  const operation =
    (await findByIdOrRrn(store, query)) ?? requireSingleMatch(await searchOperations(store, query))
  const { client, issuer, rootSeq, seq, acquirer } = operation
  const entry = config.issuers.find(({ name }) => name === issuer)
  const dialect = entry ? resolveIssuerProfile(config, entry).wire.dialect : loadDialect('iso87-ascii')
  const followUps = (await store.queries.findFollowUps(rootSeq)).filter((followUp) => followUp.seq !== seq)
  const view = {
    ...toOperationView(operation),
    client,
    issuer,
    businessDate: operation.assignment?.businessDate ?? null,
    batch: operation.assignment?.batch || null,
    acquirerStan: acquirer?.stan ?? null,
    followUps: followUps.map(({ id, kind, state }) => ({ id, kind, state })),
    history: buildTimeline(operation, dialect),
  }
  printResult(options.json, view, () => formatOperation(operation, followUps, view.history, store.nowMs()))
}

/** The errors omit the search text, which may be a PAN. */
function requireSingleMatch(found: Operation[]): Operation {
  const [operation, another] = found
  if (operation === undefined) throw new Error('no operation has that id, RRN, reference or key')
  if (another === undefined) return operation
  const lines = found.map(({ id, client, kind, state }) => `  ${id}  ${client}  ${kind}  ${state}`)
  throw new Error(['several operations match; give one id:', ...lines].join('\n'))
}

export async function printPendingReversals(options: ListOptions): Promise<void> {
  await using operator = await openOperatorContext(options)
  const reversals = await listPendingReversals(operator.store, options)
  printResult(options.json, reversals, () => formatReversals(reversals))
  warnIfTruncated(reversals, options)
}

export async function retryReversalCommand(query: string | undefined, options: ConfigOptions): Promise<void> {
  await using operator = await openOperatorContext(options)
  const { store } = operator
  if (query === undefined) {
    const retriedCount = await retryAllReversals(operator)
    return printResult(options.json, { retried: retriedCount }, () => [
      `Reversals scheduled for immediate retry: ${retriedCount}.`,
    ])
  }
  const operation = await retryReversal(operator, (await findReversalTarget(store, query)).seq)
  printResult(options.json, toReversalView(operation, store.nowMs()), () => [
    `The reversal of ${operation.id} is due now. The daemon sends it when the issuer's link is up.`,
  ])
}

export async function resolveReversalCommand(
  query: string,
  options: ConfigOptions & { evidence: string },
): Promise<void> {
  await using operator = await openOperatorContext(options)
  const { store, config } = operator
  const { seq, issuer: issuerName } = await findReversalTarget(store, query)
  const issuer = config.issuers.find(({ name }) => name === issuerName)
  const operation = await resolveReversal(
    operator,
    seq,
    options.evidence,
    issuer && resolveIssuerProfile(config, issuer).issuer,
  )
  printResult(options.json, toReversalView(operation, store.nowMs()), () => [
    `The reversal of ${operation.id} is now REVERSADA. The evidence is in the audit log.`,
  ])
}

/** Resolves the id of a full REVERSO to the operation that it reverses. A partial one has its own reversal. */
async function findReversalTarget(store: Store, query: string): Promise<Operation> {
  const found = await findByIdOrRrn(store, query)
  if (found === undefined) throw new Error('no operation has that id or RRN; see "reversal list"')
  return found.kind === 'REVERSO' && found.reversal === null
    ? findReversalTarget(store, found.originalId ?? '')
    : found
}

export async function exportOperations(options: PeriodOptions & { client?: string }): Promise<void> {
  const period = parsePeriod(options)
  await using operator = await openOperatorContext(options)
  const { client } = options
  const clients = await listClientNames(operator.store)
  if (client !== undefined && !clients.includes(client))
    throw new Error('--client names no client; see "client list"')
  const write = createStdoutWriter()
  const format = options.json ? exportJson : exportCsv
  for await (const text of format(operator.store, client === undefined ? clients : [client], period)) {
    if (!(await write(text))) return
  }
}

export async function printAuditLog(options: ListOptions): Promise<void> {
  await using operator = await openOperatorContext(options)
  const entries = await readAuditLog(operator.store, options.limit)
  printResult(options.json, entries, () => formatAuditEntries(entries))
  warnIfTruncated(entries, options)
}
