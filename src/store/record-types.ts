import type { Client } from '../domain/client.ts'
import type { ClockStep } from '../domain/clock-steps.ts'
import type { Token } from '../domain/token.ts'
import type {
  ClosedBatch,
  LatePosting,
  OpenBatch,
  PendingCompletion,
  TerminalBatch,
  TerminalUpload,
} from './batch-records.ts'
import type {
  AuditEntry,
  BackupManifest,
  ConsoleUser,
  Counter,
  DeliveredWebhookEvent,
  LoadedCertificate,
  LostPeriod,
  NodeStatus,
  PaymentKey,
  PendingWebhookEvent,
  ReencryptionProgress,
  ReviewRecord,
  ShedMessages,
  StoredKeyring,
  UnmatchedReversal,
} from './record-values.ts'
import type {
  AppliedStatement,
  ReconciliationCase,
  StatementEvidence,
  StatementFile,
  StatementWatch,
} from './statement-records.ts'

declare const valueType: unique symbol

/** A string that carries the type of the record's value, so that reads and writes are checked. */
export type RecordName<Value = unknown> = string & { readonly [valueType]: Value }

/** A type with many records, each named by `prefix` and an id. */
class RecordCollection<Value> {
  readonly prefix: RecordName<Value>

  constructor(prefix: string) {
    this.prefix = prefix as RecordName<Value>
  }

  formatName(id: string | number): RecordName<Value> {
    return (this.prefix + id) as RecordName<Value>
  }

  parseId(name: RecordName<Value>): string {
    return name.slice(this.prefix.length)
  }

  /** The records whose ids start with `${segment}/`. */
  selectSegment(segment: string): RecordCollection<Value> {
    return new RecordCollection(`${this.prefix}${segment}/`)
  }
}

const defineSingleRecord = <Value>(name: string) => ({ name: name as RecordName<Value> })

/**
 * Every type of record, with its stored name or prefix and the type of its JSON value. Both are part of the stored
 * format: a change to either needs a migration.
 */
export const recordTypes = {
  /** By `ISSUER/ID`. */
  appliedStatement: new RecordCollection<AppliedStatement>('statement/'),
  /** By ULID. */
  auditEntry: new RecordCollection<AuditEntry>('audit/'),
  /** Only in a backup file. */
  backupManifest: defineSingleRecord<BackupManifest>('backup'),
  /** By node name. */
  certificates: new RecordCollection<readonly LoadedCertificate[]>('certificates/'),
  /** By client name. */
  client: new RecordCollection<Client>('client/'),
  /** Incremented by every change to a client, so that a daemon polls one row. */
  clientsRevision: defineSingleRecord<number>('clients-revision'),
  clockSteps: defineSingleRecord<readonly ClockStep[]>('clock-steps'),
  /** The request ids of the latest console actions. */
  consoleActionIds: defineSingleRecord<readonly string[]>('console-actions'),
  /** The expiry time of each session that was signed out, by its id. */
  consoleSignOuts: defineSingleRecord<Readonly<Record<string, number>>>('console-sign-outs'),
  /** By `ISSUER/NUMBER`. */
  closedBatch: new RecordCollection<ClosedBatch>('batch/'),
  /** By operation id, in its issuer's completion queue. */
  completion: new RecordCollection<PendingCompletion>('completion/'),
  /** By lower-case user name. */
  consoleUser: new RecordCollection<ConsoleUser>('console-user/'),
  counter: defineSingleRecord<Counter>('counter'),
  /** The `seq` of an operation behind `retentionCursor` whose card could not be erased yet, by that `seq`. */
  deferredErasure: new RecordCollection<number>('retention-held/'),
  /** By `CLIENT/EVENT_ID`. */
  deliveredWebhookEvent: new RecordCollection<DeliveredWebhookEvent>('delivered-notice/'),
  /** By node name. */
  heartbeat: new RecordCollection<NodeStatus>('node/'),
  /** The `seq` of an operation that has or had a host-assigned RRN, by `RRN/SEQ/UNIQUE_SUFFIX`. */
  hostRrn: new RecordCollection<number>('host-rrn/'),
  /** The `seq` of a hold that waits in `holdExpiryQueue`, by ULID. */
  holdExpiry: new RecordCollection<number>('hold-expiry/'),
  keyring: defineSingleRecord<StoredKeyring>('keyring'),
  /** By `ISSUER/BATCH/SEQ/INDEX`. */
  latePosting: new RecordCollection<LatePosting>('late-posting/'),
  /** By the end of the period. */
  lostPeriod: new RecordCollection<LostPeriod>('lost-period/'),
  /** By key name. */
  paymentKey: new RecordCollection<PaymentKey>('payment-key/'),
  /** Incremented by every change to a `paymentKey`, so that a daemon polls one row. */
  paymentKeysRevision: defineSingleRecord<number>('payment-keys-revision'),
  /** By `KEY_NAME/CLIENT/TERMINAL_ID`. */
  terminalKey: new RecordCollection<PaymentKey>('terminal-key/'),
  /** When a node last requested a key, by issuer name. */
  keyRequestLease: new RecordCollection<number>('key-request/'),
  /** By issuer name. */
  openBatch: new RecordCollection<OpenBatch>('open-batch/'),
  reencryption: defineSingleRecord<ReencryptionProgress>('reencryption'),
  /** The id of the latest `reload` command. */
  reloadRequest: defineSingleRecord<string>('reload-request'),
  /** By node name. */
  reloadResult: new RecordCollection<{ requestId: string; problem: string | null }>('reload-result/'),
  /** The `seq` up to which every card is erased or has a `deferredErasure` record. */
  retentionCursor: defineSingleRecord<number>('retention-cursor'),
  /** By `CATEGORY/ID`. A review that needs a ledger inquiry waits in its issuer's ledger check queue. */
  review: new RecordCollection<ReviewRecord>('review/'),
  /** By `CLIENT/LOCAL_TIME/STAN_PREFIX`, in `shedExpiryQueue`. */
  shedMessages: new RecordCollection<ShedMessages>('shed/'),
  signInFailures: defineSingleRecord<readonly { address: string; atMs: number }[]>('sign-in-failures'),
  /** By token id. A deleted token's record remains, without its card. */
  token: new RecordCollection<Token>('token/'),
  /** The id of the token that an idempotency key created, by `CLIENT/KEY`. */
  tokenKey: new RecordCollection<string>('token-key/'),
  /** By case id. */
  openCase: new RecordCollection<ReconciliationCase>('case/open/'),
  closedCase: new RecordCollection<ReconciliationCase>('case/closed/'),
  /** By `STATEMENT_ID/SEQ`. */
  statementEvidence: new RecordCollection<StatementEvidence>('statement-row/'),
  /** By `ISSUER/FILE_NAME`. */
  statementFile: new RecordCollection<StatementFile>('statement-file/'),
  /** By issuer name. */
  statementWatch: new RecordCollection<StatementWatch>('statement-watch/'),
  /** By `CLIENT/TERMINAL/CURRENCY`. */
  terminalBatch: new RecordCollection<TerminalBatch>('terminal-batch/'),
  /** By `CLIENT/TERMINAL`. */
  terminalUpload: new RecordCollection<TerminalUpload>('terminal-upload/'),
  /** By `CLIENT/stan/STAN` or `CLIENT/rrn/RRN`. */
  unmatchedReversals: new RecordCollection<UnmatchedReversal[]>('orphan/'),
  /** Milliseconds since the epoch. */
  verifiedTime: defineSingleRecord<number>('verified-time'),
  /** By `CLIENT/EVENT_ID`, in the client's webhook queue. */
  webhookEvent: new RecordCollection<PendingWebhookEvent>('notice/'),
}

/** An undefined `value` deletes the record. */
export type RecordUpdate<Value> = Omit<StoredRecord<Value>, 'value'> & { readonly value: Value | undefined }

type AnyRecordType = (typeof recordTypes)[keyof typeof recordTypes]

type RecordWriteByType<Type> = Type extends
  | { name: RecordName<infer Value> }
  | { prefix: RecordName<infer Value> }
  ? RecordUpdate<Value>
  : never

/** A record of any type, whose value must match its name. */
export type RecordWrite = RecordWriteByType<AnyRecordType>

/** The name of a queue whose records have values of type `Value`. */
export type QueueName<Value> = RecordName<Value>

/** The value of a record in any queue. */
export type QueuedValue = PendingCompletion | PendingWebhookEvent | ReviewRecord

export const getWebhookQueue = (client: string) => client as QueueName<PendingWebhookEvent>

/** A client's name has no slash, so this is no webhook queue. */
export const holdExpiryQueue = 'hold-expiry/' as QueueName<number>

export const shedExpiryQueue = 'shed/' as QueueName<ShedMessages>

export const getCompletionQueue = (issuer: string) => `completion/${issuer}` as QueueName<PendingCompletion>

export const getLedgerCheckQueue = (issuer: string) => `ledger-check/${issuer}` as QueueName<ReviewRecord>

/** Anything stored that is not an operation. */
export interface StoredRecord<Value = unknown> {
  readonly name: RecordName<Value>
  readonly value: Value
  /** The queue in which the record waits to be processed, and its due time. */
  readonly due?: { readonly queue: string; readonly atMs: number }
}
