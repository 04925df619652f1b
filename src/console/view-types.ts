import type { ActionName } from '../admin/operator-actions.ts'
import type { PendingReversalView } from '../admin/pending-reversals.ts'
import type { NodeView, Status } from '../admin/status.ts'
import type { TimelineEntry } from '../admin/timeline.ts'
import type { Channel, Kind, Result, ResultCause, ReversalState, State } from '../domain/operation.ts'

// Response bodies of the console's API, shared by the server and the page.

export interface Overview {
  user: string
  canAct: boolean
  csrfToken: string
  maxStatementBytes: number
  nowMs: number
  problems: string[]
  traffic: TrafficView
  /** The first entry is this node. */
  nodes: NodeView[]
  /** Null while the store cannot be read. */
  backlog: Backlog | null
}

export interface Backlog {
  reversalSummary: Status['debts']
  reversals: PendingReversalView[]
  webhookQueues: Status['notices']
}

export interface TrafficView {
  sliceMs: number
  startsAtMs: number
  slices: TrafficSummary[]
  lastMinute: TrafficSummary
}

export interface TrafficSummary {
  counts: Record<Result, number>
  total: number
  perSecond: number
  p50Ms: number | null
  p99Ms: number | null
}

export interface OperationRow {
  id: string
  rrn: string
  createdAtMs: number
  client: string
  kind: Kind
  state: State
  reversalState: ReversalState | null
  /** The approved amount, if that is less than was requested. */
  amount: string
  reference: string | null
}

export interface OperationDetail extends OperationRow {
  key: string
  channel: Channel
  issuer: string
  card: string
  stan: string
  hostRrn: string | null
  traceId: string
  result: {
    code: string
    meaning: string | null
    cause: ResultCause
    authorizationCode: string | null
    latencyMs: number
  } | null
  requested: string
  approved: string | null
  actions: ActionView[]
  authorized: string | null
  released: string | null
  expiry: { atMs: number; isExpired: boolean } | null
  isNonFinalCapture: boolean
  captured: string | null
  refunded: string | null
  reversal: PendingReversalView | null
  paymentData: [label: string, text: string][]
  /** The other operations of the same group: the original and its captures, refunds and reversals. */
  related: OperationRow[]
  timeline: TimelineEntry[]
}

/** A button, and the dialog that confirms it. */
export interface ActionView {
  name: ActionName
  subject: string
  label: string
  question: string
  /** Set if the operator must enter a text. */
  textLabel?: string
}

export type ListName = 'clients' | 'webhooks' | 'cases' | 'batches'

export interface ListView {
  title: string
  note?: string
  columns: string[]
  rows: { key: string; cells: string[]; actions: ActionView[] }[]
}
