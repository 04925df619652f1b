import type { Review } from '../domain/operation.ts'
import type { KeyHandle } from '../security-module/security-module.ts'

// The JSON value of each record in `recordTypes`. Property names are part of the stored format: renaming one
// compiles, but needs a migration.

export interface AuditEntry {
  readonly at: string
  /** The operating-system user who ran the command. */
  readonly actor: string
  readonly action: string
  readonly subject: string
  readonly details?: object | undefined
}

export interface BackupManifest {
  readonly takenAtMs: number
  /** The checksum of all other rows. SQLite does not detect a changed byte inside a row. */
  readonly sha256: string
}

export type ConsoleRole = 'viewer' | 'operator'

export interface ConsoleUser {
  readonly name: string
  readonly createdAtMs: number
  /** A password is 128 generated random bits, so a plain hash protects it, as it does an API key. */
  readonly passwordHash: string
  /** Only an operator may change anything. Absent means `viewer`. */
  readonly role?: ConsoleRole
}

export interface Counter {
  /** The first sequence number that no node has reserved. */
  readonly next: number
  /** The latest DE7 that any node has reported. */
  readonly highWaterMs: number
  /** The earliest DE7 allowed. It is later than every DE7 of the previous STAN cycle. */
  readonly floorMs: number
}

/** A certificate that a node loaded at start. The file may have been renewed since. */
export interface LoadedCertificate {
  /** The configuration key that names its file, such as `http.tls.cert`. */
  readonly setting: string
  readonly subject: string
  readonly serialNumber: string
  readonly expiresAtMs: number
}

/** A period for which the store may lack operations, after a restore. */
export interface LostPeriod {
  readonly fromMs: number
  readonly toMs: number
  /** The statements that have been applied to the period. */
  readonly statements: readonly { readonly issuer: string; readonly fromMs: number; readonly toMs: number }[]
}

export interface NodeStatus {
  readonly name: string
  readonly atMs: number
  readonly links: readonly StoredLinkStatus[]
  /** A sentence for each active `IssuerCondition`. Absent in format 1. */
  readonly issuerWarnings?: readonly string[]
  readonly keyGeneration: number
}

export interface StoredLinkStatus {
  readonly name: string
  readonly signedOn: number
  readonly configured: number
  /** `host:port` of the active connections. */
  readonly address: string | null
  readonly circuit: 'open' | 'closed'
  readonly inFlight: number
  readonly lastError: string | null
  /** Set if the host initiates the connections. */
  readonly listenAddress?: string
}

export interface PendingWebhookEvent {
  readonly id: string
  readonly body: string
  readonly attemptCount: number
  /** The HTTP status of the last attempt; null if it got no response. */
  readonly lastStatus?: number | null
  /** When a delivered event was queued again. */
  readonly requeuedAtMs?: number
}

export interface DeliveredWebhookEvent extends PendingWebhookEvent {
  readonly deliveredAtMs: number
}

/** A MAC, PIN, DUKPT or key-encrypting key. */
export interface PaymentKey {
  readonly name: string
  /** `CLIENT/TERMINAL_ID`, if key exchange gave this key to one terminal. */
  readonly terminal?: string | undefined
  readonly current: KeyHandle
  readonly previous?: KeyHandle | undefined
  readonly changedAtMs: number
  /** `current` under the KEK, if the gateway generated it for a peer. */
  readonly issuedKey?: string | undefined
}

export interface ReencryptionProgress {
  /** The data key generation that values are re-encrypted to. */
  readonly generation: number
  readonly completedPassCount: number
  /** The current pass has processed every operation up to this `seq`. */
  readonly afterSeq: number
  /** The process that last wrote this record. Other nodes wait for its lease, counted from `updatedAtMs`. */
  readonly ownerId: string
  readonly updatedAtMs: number
}

/** An operation that stays listed for an operator until "review close". */
export interface ReviewRecord extends Review {
  readonly id: string
  readonly rrn: string
  readonly client: string
  readonly issuer: string
  readonly currency: string
  readonly createdAtMs: number
  /** The result of the ledger inquiry about a contradictory response. */
  readonly ledger?: { readonly expectedMinor: number; readonly outstandingMinor: number | null }
}

/** How an acquirer's message names its original, and who sent it. It is stored with an unmatched reversal. */
export interface OriginalReference {
  readonly by: 'originalData' | 'rrn' | 'stan'
  /** The original's RRN if `by` is `rrn`, else its STAN. */
  readonly number: string
  readonly mti?: string | undefined
  readonly time?: string | undefined
  readonly terminal: string | undefined
  readonly merchant: string | undefined
  readonly acquirerId: string | undefined
  readonly hasCard: boolean
}

/** An acquirer's reversal whose original has not arrived. A value that it did not carry matches any. */
export interface UnmatchedReversal extends OriginalReference {
  readonly untilMs: number
  readonly localTime: string | undefined
  /** The masked PAN. */
  readonly card: string | undefined
  readonly amountMinor: number | undefined
  readonly currency: string | undefined
  readonly transactionType: string | undefined
}

/** The comma-separated digests of the keys of socket messages that were shed, grouped by time. */
export type ShedMessages = readonly (readonly [shedAtMs: number, digests: string])[]

export interface StoredKeyring {
  /** `StoredDataKeys`, encrypted with each master key that may open the store; the newest last. */
  readonly wraps: readonly string[]
  /** The latest data key generation, which a node can compare with its own without a master key. */
  readonly generation: number
  /** The generation that encrypts new values: the latest that every node has loaded. */
  readonly inUse: number
  readonly sinceMs: number
}

/** The plaintext of a wrap. A migration has no master key, so `sealing` is mapped rather than renamed. */
export interface StoredDataKeys {
  readonly fingerprint: string
  readonly sealing: readonly string[]
}

/** The data keys, in hex. The master key only wraps them. */
export interface DataKeys {
  /** The HMAC key. It is never rotated, because idempotency keys never expire. */
  readonly fingerprint: string
  /** Indexed by generation. Each rotation adds one. */
  readonly encryptionKeys: readonly string[]
}

export function toStoredDataKeys({ fingerprint, encryptionKeys }: DataKeys): StoredDataKeys {
  return { fingerprint, sealing: encryptionKeys }
}

export function fromStoredDataKeys({ fingerprint, sealing }: StoredDataKeys): DataKeys {
  return { fingerprint, encryptionKeys: sealing }
}
