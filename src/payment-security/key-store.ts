import type { Keyring } from '../security/keyring.ts'
import type { KeyHandle } from '../security-module/security-module.ts'
import { formatAssociatedData, type KeyEncryption } from '../security-module/software/key-cache.ts'
import { createAuditRecord } from '../store/audit-log.ts'
import { type RecordName, type RecordWrite, recordTypes } from '../store/record-types.ts'
import type { PaymentKey } from '../store/record-values.ts'
import type { Store } from '../store/store.ts'

// Every write to a key record. Each is one commit, with its audit entry.

export type KeyRecordName = RecordName<PaymentKey>

export interface KeyChange {
  readonly actor: string
  readonly action: 'key import' | 'key exchange'
  readonly name: string
  /** `CLIENT/TERMINAL_ID`, for a key that only that terminal uses. */
  readonly terminal?: string | undefined
  readonly handle: KeyHandle
  readonly issuedKey?: PaymentKey['issuedKey']
  /** The key that was in use, if there is no record yet. */
  readonly initialPrevious?: KeyHandle | undefined
  /** Throws to reject the replacement of `current`. */
  assertReplaceable?(current: KeyHandle): void
}

/** How long a replaced key still verifies MACs and decrypts PIN blocks. */
const previousKeyLifetimeMs = 600_000

export function findValidPreviousKey(
  { current, previous, changedAtMs }: PaymentKey,
  nowMs: number,
): KeyHandle | undefined {
  const isValid = previous?.moduleType === current.moduleType && nowMs - changedAtMs < previousKeyLifetimeMs
  return isValid ? previous : undefined
}

export const formatKeyRecordName = (name: string, terminal?: string): KeyRecordName =>
  terminal === undefined
    ? recordTypes.paymentKey.formatName(name)
    : recordTypes.terminalKey.selectSegment(name).formatName(terminal)

export const createKeyEncryption = (keyring: Keyring): KeyEncryption => ({
  encrypt: (key, associatedData) => keyring.encrypt(associatedData, key.toString('hex')),
  decrypt: (token, associatedData) => Buffer.from(keyring.decrypt(associatedData, token), 'hex'),
})

export function saveKey(store: Store, change: KeyChange): Promise<void> {
  const { actor, action, name, terminal, handle, issuedKey } = change
  return updateKey(store, formatKeyRecordName(name, terminal), (stored, nowMs) => {
    // A host repeats a key change whose acknowledgement it missed, which must not discard the previous key.
    const isRepeat = stored?.current.kcv === handle.kcv && stored.current.usage === handle.usage
    if (stored && !isRepeat) change.assertReplaceable?.(stored.current)
    const previous = isRepeat
      ? findValidPreviousKey(stored, nowMs)
      : (stored?.current ?? change.initialPrevious)
    const changedAtMs = isRepeat && action === 'key import' ? stored.changedAtMs : nowMs
    const { usage, algorithm, kcv } = handle
    const details = { usage, algorithm, kcv, previousKcv: previous?.kcv, terminal }
    return {
      value: { name, terminal, current: handle, previous, changedAtMs, issuedKey },
      audit: createAuditRecord({ actor, action, subject: name, details }, nowMs),
    }
  })
}

/** Also deletes the keys that terminals received in place of `name`. Resolves to the count of deleted keys. */
export async function deleteKey(store: Store, name: string, actor: string): Promise<number> {
  const keys = (await listKeys(store)).filter((key) => key.name === name)
  for (const { terminal, current } of keys) {
    const entry = { actor, action: 'key delete', subject: name, details: { kcv: current.kcv, terminal } }
    await updateKey(store, formatKeyRecordName(name, terminal), (_, nowMs) => ({
      value: undefined,
      audit: createAuditRecord(entry, nowMs),
    }))
  }
  return keys.length
}

/** The named keys, then the terminals' keys. */
export async function listKeys({ queries }: Store): Promise<PaymentKey[]> {
  const records = [
    ...(await queries.listRecords(recordTypes.paymentKey.prefix)),
    ...(await queries.listRecords(recordTypes.terminalKey.prefix)),
  ]
  return records.map(({ value }) => value)
}

/** Re-encrypts the software module's keys with the data key generation in use. */
export async function reencryptKeys(store: Store, keyring: Keyring): Promise<void> {
  const isOutdated = (handle: KeyHandle | undefined): boolean =>
    handle?.moduleType === 'software' && keyring.needsReencryption(handle.token)
  const reencryptHandle = (handle: KeyHandle): KeyHandle => {
    if (!isOutdated(handle)) return handle
    const context = formatAssociatedData(handle)
    return { ...handle, token: keyring.encrypt(context, keyring.decrypt(context, handle.token)) }
  }
  for (const { name, terminal, current, previous } of await listKeys(store)) {
    if (!isOutdated(current) && !isOutdated(previous)) continue
    await updateKey(store, formatKeyRecordName(name, terminal), (stored) => ({
      value: stored && {
        ...stored,
        current: reencryptHandle(stored.current),
        previous: stored.previous && reencryptHandle(stored.previous),
      },
    }))
  }
}

function updateKey(
  store: Store,
  name: KeyRecordName,
  update: (stored: PaymentKey | undefined, nowMs: number) => { value?: PaymentKey; audit?: RecordWrite },
): Promise<void> {
  const revisionName = recordTypes.paymentKeysRevision.name
  // Nodes cache only the named keys.
  const isCached = name.startsWith(recordTypes.paymentKey.prefix)
  return store.transact({ records: isCached ? [name, revisionName] : [name] }, (rows, nowMs) => {
    const stored = rows.record(name)?.value
    const { value, audit } = update(stored, nowMs)
    if (stored === undefined && value === undefined) return { result: undefined }
    const records: RecordWrite[] = [{ name, value }]
    if (isCached) records.push({ name: revisionName, value: (rows.record(revisionName)?.value ?? 0) + 1 })
    if (audit) records.push(audit)
    return { result: undefined, records }
  })
}
