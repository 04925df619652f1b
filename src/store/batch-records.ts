import type { SettlementResponse, Totals } from '../domain/batch.ts'
import type { MessageId } from '../domain/operation.ts'

// The JSON values of the settlement records in `recordTypes`. Property names are part of the stored format.

export interface BatchIdentity {
  /** From 1, for each issuer. */
  readonly number: number
  readonly businessDate: string
  /** Where the scan for its postings starts. */
  readonly firstSeq: number
  /** A new posting of an operation with a lower `seq` gets a `latePosting` record. Defaults to `firstSeq`. */
  readonly lateBelowSeq?: number | undefined
}

/** The financial postings of a batch from its `firstSeq` up to `nextSeq`, other than the late ones. */
export interface PartialTotals {
  readonly nextSeq: number
  /** Below this, no posting is added without a `latePosting` record, so `nextSeq` may advance to it. */
  readonly endSeq: number
  readonly totalsByCurrency: Readonly<Record<string, Totals>>
}

/** An issuer's open batch. Nodes cache it, and no payment writes it. */
export interface OpenBatch extends BatchIdentity {
  /** It may be just ahead: messages that are sent earlier belong to the previous batch. */
  readonly openedAtMs: number
  /** The host has given a business date, so the clock no longer sets it. */
  readonly isHostDated: boolean
  /** An operator has run `settle`, and a node has yet to close the batch. */
  readonly isSettlementRequested?: boolean
  /** The previous batch, while it waits for its messages in flight. */
  readonly draining: BatchIdentity | null
  /** The oldest batch whose settlement is not complete. */
  readonly firstUnsettled: number
  readonly partialTotals?: PartialTotals | undefined
  /** The issuer has `confirm: totals`. It is stored for `status`, which reads only the store. */
  readonly confirmsByTotals?: boolean | undefined
  /** The `cutover` time has ended the previous day, so the host's next cutover only changes `businessDate`. */
  readonly awaitsHostCutover?: boolean | undefined
  /** When the host last ended a day before the `cutover` time did. */
  readonly hostCutoverAtMs?: number | undefined
  /** Of the host's latest cutover message, to recognize its repeat. */
  readonly hostCutoverMessageId?: string | undefined
}

export interface CurrencySettlement {
  readonly totals: Totals
  /** Of the settlement request, which each repeat reuses. */
  readonly messageId: MessageId | null
  readonly response: SettlementResponse | null
  /** Set if `response` comes from the host's own settlement request. */
  readonly hostMessageId?: string
}

export interface ClosedBatch extends BatchIdentity {
  readonly openedAtMs: number
  readonly closedAtMs: number
  /** The highest `seq` when its scan started; null until then. */
  readonly lastSeq: number | null
  readonly partialTotals?: PartialTotals | undefined
  readonly cause: 'operator' | 'schedule' | 'hostCutover' | 'hostDate' | 'hostTotals'
  /** Of the host's message that closed the batch, to recognize its repeat. */
  readonly hostMessageId: string | null
  /** False if the gateway only computes the totals. */
  readonly sendsTotals: boolean
  /** The host's totals include everything that it posted before this time. */
  readonly asOfMs: number
  /** Counts the scans that have started. Only the latest may store its totals. */
  readonly scanId: number
  /** When the scan or the settlement request may start again. It is also the lease that excludes other nodes. */
  readonly retryAtMs: number
  readonly sendCount: number
  /** The `latePosting` records of the operations from `firstSeq` to `lastSeq` are deleted. */
  readonly isPruned?: boolean
  /** By numeric currency code; null until the scan ends. */
  readonly currencies: Readonly<Record<string, CurrencySettlement>> | null
}

/** Where a terminal's current batch starts. */
export interface TerminalBatch {
  /** The batch has the terminal's operations that were created at or after this time. */
  readonly fromMs: number
  /** The request that closed the previous batch and its totals, so that a repeat gets the same response. */
  readonly lastSettlement: { readonly messageId: string; readonly totals: Totals } | null
}

/** A terminal's batch upload in progress. */
export interface TerminalUpload {
  readonly uploadedCount: number
  /** Of the uploaded transactions that match no approved operation. */
  readonly unmatchedStans: readonly string[]
}

/** A posting that a scan of its batch's `seq` range may miss. */
export interface LatePosting {
  readonly seq: number
  readonly index: number
}

/** An approved purchase whose completion advice the host has not acknowledged. */
export interface PendingCompletion {
  readonly id: string
  readonly attemptCount: number
  /** Set if the host declined the advice, which is then no longer sent. */
  readonly declineCode?: string
}
