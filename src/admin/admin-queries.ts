import { getResponseCode } from '../api-contract/result-codes.ts'
import type { WebhookEventView } from '../api-contract/types.ts'
import { ClientAdmin } from '../clients/client-admin.ts'
import type { Client } from '../domain/client.ts'
import type { Operation } from '../domain/operation.ts'
import type { Gateway } from '../gateway/gateway.ts'
import { type IssuerCondition, issuerConditions } from '../gateway/issuer-health.ts'
import { loadDialect } from '../iso/dialect/dialect.ts'
import type { LinkStatus } from '../link/link-status.ts'
import { listWebhookEvents } from '../webhooks/event-log.ts'
import { type BatchView, listBatches } from './batches.ts'
import { listCases, type ReconciliationCase } from './cases.ts'
import { ConsoleSessions } from './console-sessions.ts'
import { ConsoleUsers } from './console-users.ts'
import { listPendingReversals, type PendingReversalView, toReversalView } from './pending-reversals.ts'
import { describeResponseCode } from './response-code-names.ts'
import { findByIdOrRrn, searchOperations } from './search.ts'
import { SignInFailures } from './sign-in-failures.ts'
import { readStatus, type Status } from './status.ts'
import { buildTimeline, type TimelineEntry } from './timeline.ts'

export { StoreUnavailableError } from '../store/driver.ts'
export type { ConsoleUser } from '../store/record-values.ts'

/** What the console and /metrics read from a running gateway, and the console's authentication. */
export interface AdminQueries {
  readonly users: Pick<ConsoleUsers, 'authenticate'>
  readonly sessions: ConsoleSessions
  readonly signInFailures: SignInFailures
  /** Reads only memory, so it also works while the store is unavailable. */
  getLocalStatus(): LocalStatus
  readStatus(): Promise<Status>
  listPendingReversals(limit: number): Promise<PendingReversalView[]>
  listWebhookEvents(client: string, limit: number): Promise<WebhookEventView[]>
  listOpenCases(limit: number): Promise<ReconciliationCase[]>
  /** The last `limit` closed batches of each issuer, newest first. */
  listBatches(limit: number): Promise<BatchView[]>
  listClients(): Promise<Client[]>
  searchOperations(query: string): Promise<Operation[]>
  findOperationReport(idOrRrn: string): Promise<OperationReport | undefined>
}

/** The state of this node. */
export interface LocalStatus {
  isStoreWritable: boolean
  links: LinkStatus[]
  /** One entry for each issuer and condition. */
  conditions: { issuer: string; condition: IssuerCondition; isActive: boolean }[]
}

export interface OperationReport {
  operation: Operation
  /** The other operations of the same group, oldest first. */
  related: Operation[]
  reversal: PendingReversalView | null
  timeline: TimelineEntry[]
  /** The usual meaning of the result's response code, if it has one. */
  codeMeaning: string | undefined
}

export function createAdminQueries(
  gateway: Pick<Gateway, 'store' | 'issuers' | 'keyring' | 'clock'>,
): AdminQueries {
  const { store } = gateway

  async function findOperationReport(idOrRrn: string): Promise<OperationReport | undefined> {
    const operation = await findByIdOrRrn(store, idOrRrn)
    if (operation === undefined) return undefined
    const { rootSeq, seq } = operation
    const related = (await store.queries.findGroup(rootSeq)).filter((other) => other.seq !== seq)
    // The operation's issuer may no longer be configured.
    const issuer = gateway.issuers.find(({ name }) => name === operation.issuer)
    return {
      operation,
      codeMeaning: operation.result ? describeResponseCode(getResponseCode(operation.result)) : undefined,
      related: related.sort((a, b) => a.createdAtMs - b.createdAtMs),
      reversal: operation.reversal && toReversalView(operation, store.nowMs()),
      timeline: buildTimeline(operation, issuer?.settings.link.wire.dialect ?? loadDialect('iso87-ascii')),
    }
  }

  return {
    users: new ConsoleUsers(store),
    sessions: new ConsoleSessions(gateway),
    signInFailures: new SignInFailures(store),
    listWebhookEvents: async (client, limit) => (await listWebhookEvents(store, client, { limit })).events,
    listOpenCases: (limit) => listCases(store, { limit }),
    listBatches: async (limit) =>
      (await Promise.all(gateway.issuers.map(({ name }) => listBatches(store, name, limit)))).flat(),
    listClients: () => new ClientAdmin(store, gateway.keyring, 'console').list(),
    getLocalStatus: () => ({
      isStoreWritable: store.isWritable,
      links: gateway.issuers.map(({ link }) => link.getStatus()),
      conditions: gateway.issuers.flatMap(({ name: issuer, health }) =>
        issuerConditions.map((condition) => ({
          issuer,
          condition,
          isActive: health.conditions.has(condition),
        })),
      ),
    }),
    readStatus: () =>
      readStatus(
        store,
        gateway.issuers.map(({ name }) => name),
      ),
    listPendingReversals: (limit) => listPendingReversals(store, { limit }),
    searchOperations: (query) => searchOperations(store, query),
    findOperationReport,
  }
}
