import { decodeTime } from 'ulid'
import type { ReversalStage } from '../domain/reversal.ts'
import { type ReviewSummary, summarizeReviews } from '../gateway/reviews.ts'
import type { LinkStatus } from '../link/link-status.ts'
import { formatDuration, formatTimestamp } from '../runtime/format-time.ts'
import { recordTypes } from '../store/record-types.ts'
import type { Store } from '../store/store.ts'
import { type BatchDifference, readSettlementStatus } from './batch-differences.ts'
import { type CertificateStatus, readCertificateStatus } from './certificates.ts'
import { listLostPeriodProblems } from './lost-periods.ts'
import { isNodeHealthy, listNodeProblems, readHeartbeats } from './nodes.ts'
import { type PendingReversalView, toReversalView } from './pending-reversals.ts'
import { countProblems, type Problem, type StatusCondition } from './problems.ts'
import { readStatementStatus, type StatementStatus } from './statement-status.ts'

/** The property names are the keys of `status --json`. */
export interface Status {
  at: string
  nodes: NodeView[]
  /** The count of requests awaiting an issuer's response, on healthy nodes. */
  inFlight: number
  /** Pending reversals. */
  debts: { total: number; byStage: Record<ReversalStage, number>; oldest: PendingReversalView | null }
  discrepancies: number
  reviews: ReviewSummary
  /** The batches that are out of balance. */
  batchDifferences: BatchDifference[]
  statements: StatementStatus[]
  openCases: number
  /** Undelivered webhooks, by client. */
  notices: { client: string; count: number; oldestAgeMs: number }[]
  /** The TLS certificates that healthy nodes have loaded. */
  certificates: CertificateStatus[]
  /** The text of each problem that needs an operator. */
  needsAttention: string[]
  /** The entries of `needsAttention`, counted by condition. */
  problemCounts: Record<StatusCondition, number>
}

export interface NodeView {
  name: string
  isAlive: boolean
  lastSeenAt: string
  /** As of the node's last heartbeat. */
  links: readonly LinkStatus[]
}

const minuteMs = 60_000

/** The age above which each item is reported in `needsAttention`. */
const alertThresholdsMs = {
  pendingReversal: 15 * minuteMs,
  statement: 3 * 24 * 60 * minuteMs,
  webhook: 15 * minuteMs,
}

/** Reads only the store, so the CLI and every node report the same status. */
export async function readStatus(store: Store, issuerNames: readonly string[]): Promise<Status> {
  const heartbeats = await readHeartbeats(store)
  const keyring = (await store.queries.findRecord(recordTypes.keyring.name))?.value
  const nowMs = store.nowMs()
  const healthyNodes = heartbeats.filter((node) => isNodeHealthy(node, nowMs))
  const { summary, problems: reversalProblems } = await summarizePendingReversals(store, issuerNames, nowMs)
  const webhookQueues = await readWebhookQueues(store, nowMs)
  const settlement = await readSettlementStatus(store, issuerNames)
  const reviews = await summarizeReviews(store)
  const { problems: statementProblems, ...statementStatus } = await readStatementStatus(store, issuerNames)
  const { certificates, problems: certificateProblems } = await readCertificateStatus(
    store,
    healthyNodes.map(({ name }) => name),
  )
  const problems = [
    ...listNodeProblems(heartbeats, issuerNames, keyring, nowMs),
    ...reversalProblems,
    ...settlement.problems,
    ...statementProblems,
    ...(await listLostPeriodProblems(store, issuerNames)),
    ...listReviewProblems(reviews),
    ...certificateProblems,
    ...listWebhookProblems(webhookQueues),
  ]
  return {
    at: formatTimestamp(nowMs),
    nodes: heartbeats.map((heartbeat) => ({
      name: heartbeat.name,
      isAlive: healthyNodes.includes(heartbeat),
      lastSeenAt: formatTimestamp(heartbeat.atMs),
      links: heartbeat.links,
    })),
    inFlight: healthyNodes.flatMap(({ links }) => links).reduce((sum, { inFlight }) => sum + inFlight, 0),
    debts: summary,
    discrepancies: summary.byStage.discrepancy,
    reviews,
    batchDifferences: settlement.differences,
    ...statementStatus,
    notices: webhookQueues,
    certificates,
    needsAttention: problems.map(([, text]) => text),
    problemCounts: countProblems(problems),
  }
}

/** An advice above the authorized amount is routine (a tip), so its review is no problem. */
const listReviewProblems = ({ latest }: ReviewSummary): Problem[] =>
  latest
    .filter(({ reason }) => reason === 'contradictory_response')
    .map(({ id, rrn, description }) => [
      'contradictory_response',
      `Operation ${id} (RRN ${rrn}): ${description}. See "review list".`,
    ])

const listWebhookProblems = (webhookQueues: Status['notices']): Problem[] =>
  webhookQueues
    .filter(({ oldestAgeMs }) => oldestAgeMs > alertThresholdsMs.webhook)
    .map(({ client, count, oldestAgeMs }) => [
      'webhooks_overdue',
      `Webhooks to ${client} are not being delivered: ${count} queued, the oldest for ${formatDuration(oldestAgeMs)}. Check the client's webhook URL.`,
    ])

async function summarizePendingReversals(
  { queries }: Store,
  issuerNames: readonly string[],
  nowMs: number,
): Promise<{ summary: Status['debts']; problems: Problem[] }> {
  const byStage = { unsent: 0, unanswered: 0, unconfirmed: 0, discrepancy: 0 }
  const summary: Status['debts'] = { total: 0, byStage, oldest: null }
  const problems: Problem[] = []
  const unknownIssuers = new Set<string>()
  for (const { issuer, stage, count } of await queries.countPendingReversals()) {
    const [operation] = await queries.paginated.listPendingReversals(stage, issuer, 1)
    if (operation === undefined) continue
    const oldest = toReversalView(operation, nowMs)
    summary.total += count
    byStage[stage] += count
    if (summary.oldest === null || oldest.ageMs > summary.oldest.ageMs) summary.oldest = oldest

    const isOverdue =
      oldest.ageMs >
      (oldest.waitsFor === 'statement' ? alertThresholdsMs.statement : alertThresholdsMs.pendingReversal)
    if (!issuerNames.includes(issuer)) {
      unknownIssuers.add(issuer)
    } else if (stage === 'discrepancy') {
      problems.push(['discrepancy', `${count} in DISCREPANCIA with ${issuer}. See "reversal list".`])
    } else if (isOverdue) {
      problems.push([
        'reversal_overdue',
        `The reversal of ${oldest.id} to ${issuer} is still ${stage} after ${formatDuration(oldest.ageMs)}.`,
      ])
    }
  }
  for (const issuer of unknownIssuers)
    problems.push([
      'issuer_not_configured',
      `Reversals are pending for issuer ${issuer}, which is not in the configuration.`,
    ])
  return { summary, problems }
}

async function readWebhookQueues({ queries }: Store, nowMs: number): Promise<Status['notices']> {
  const webhookQueues: Status['notices'] = []
  for (const client of await queries.listQueues()) {
    const [oldest] = await queries.paginated.listRecords(
      recordTypes.webhookEvent.selectSegment(client).prefix,
      1,
    )
    if (oldest === undefined) continue
    const count = await queries.paginated.countQueued(client)
    const queuedAtMs = oldest.value.requeuedAtMs ?? decodeTime(oldest.value.id)
    webhookQueues.push({ client, count, oldestAgeMs: Math.max(0, nowMs - queuedAtMs) })
  }
  return webhookQueues
}
