import { createHmac, createSecretKey, hkdfSync, type KeyObject, randomBytes } from 'node:crypto'
import type { Card } from '../domain/card.ts'
import type { Operation } from '../domain/operation.ts'
import type { ActiveToken, Token } from '../domain/token.ts'
import { recordTypes } from '../store/record-types.ts'
import {
  type DataKeys,
  fromStoredDataKeys,
  type StoredKeyring,
  toStoredDataKeys,
} from '../store/record-values.ts'
import type { Store } from '../store/store.ts'
import { decrypt, encrypt } from './aes-gcm.ts'

/** Part of the stored format. */
const wrapAssociatedData = 'keyring'

export const generateKeyHex = (): string => randomBytes(32).toString('hex')

export const parseKeyHex = (hex: string): KeyObject => createSecretKey(hex, 'hex')

export function wrapKeys(masterKey: KeyObject, keys: DataKeys): string {
  return encrypt(masterKey, wrapAssociatedData, JSON.stringify(toStoredDataKeys(keys)))
}

/** Returns undefined if `wrap` was made with another master key. */
export function tryUnwrapKeys(masterKey: KeyObject, wrap: string): DataKeys | undefined {
  try {
    return fromStoredDataKeys(JSON.parse(decrypt(masterKey, wrapAssociatedData, wrap)))
  } catch {
    return undefined
  }
}

export function unwrapKeys(masterKey: KeyObject, { wraps }: StoredKeyring): DataKeys {
  const keys = wraps
    .map((wrap) => tryUnwrapKeys(masterKey, wrap))
    .find((unwrapped) => unwrapped !== undefined)
  if (keys !== undefined) return keys
  throw new Error(
    'wrong master key: this store was encrypted with another. ' +
      'Point masterKeyFile or AUTORIZADOR_MASTER_KEY at its current key.',
  )
}

/**
 * Random AES-GCM IVs allow 2^32 encryptions per key. Every request takes a number from the durable sequence and
 * stores at most one new ciphertext, so that sequence counts encryptions across nodes and restarts. Each epoch of it
 * has its own key, derived from the generation's key, so nodes rotate with no coordination and no master key.
 */
export const sequenceNumbersPerEpoch = 2 ** 28

const computeEpoch = (seq: number): number => Math.floor(seq / sequenceNumbersPerEpoch)

/** The prefix of a ciphertext: `GENERATION`, or `GENERATION-EPOCH` after epoch 0. */
const formatKeyId = (generation: number, epoch: number): string =>
  epoch === 0 ? String(generation) : `${generation}-${epoch}`

const formatCardAssociatedData = (rootSeq: number): string => `card/${rootSeq}`

/** Part of the stored format. It names the client, so that a changed record cannot give the card to another. */
export const formatTokenAssociatedData = ({ client, id }: Pick<Token, 'client' | 'id'>): string =>
  `token/${client}/${id}`

class MissingGenerationError extends Error {
  readonly isSafeToLog = true

  constructor(generation: number) {
    super(`data key generation ${generation} is not loaded; give this node the new master key`)
  }
}

/** Performs every operation on a secret. The store receives only ciphertexts and HMACs. */
export class Keyring {
  readonly #fingerprintKey: KeyObject
  #generationKeys: KeyObject[]
  #generationInUse: number
  #epoch = 0
  readonly #keysById = new Map<string, KeyObject>()

  constructor(keys: DataKeys, inUse = 0) {
    this.#generationInUse = inUse
    this.#fingerprintKey = parseKeyHex(keys.fingerprint)
    this.#generationKeys = keys.encryptionKeys.map(parseKeyHex)
  }

  /** Creates the data keys if `store` has none. */
  static async open(store: Store, masterKey: KeyObject): Promise<Keyring> {
    const stored = await store.transact({ records: [recordTypes.keyring.name] }, (rows, nowMs) => {
      const existing = rows.record(recordTypes.keyring.name)
      if (existing !== undefined) return { result: existing.value }
      const wrap = wrapKeys(masterKey, { fingerprint: generateKeyHex(), encryptionKeys: [generateKeyHex()] })
      const value: StoredKeyring = { wraps: [wrap], generation: 0, inUse: 0, sinceMs: nowMs }
      return { result: value, records: [{ name: recordTypes.keyring.name, value }] }
    })
    const keyring = new Keyring(unwrapKeys(masterKey, stored), stored.inUse)
    await keyring.refreshEpoch(store)
    return keyring
  }

  /** Switches to the data key of the epoch that the sequence in `store` has reached. */
  async refreshEpoch(store: Store): Promise<void> {
    this.#epoch = computeEpoch((await store.queries.findRecord(recordTypes.counter.name))?.value.next ?? 0)
  }

  get generationInUse(): number {
    return this.#generationInUse
  }

  get generation(): number {
    return this.#generationKeys.length - 1
  }

  /** Loads the generations that a rotation has added. */
  loadDataKeys({ encryptionKeys }: DataKeys): void {
    this.#generationKeys = encryptionKeys.map(parseKeyHex)
  }

  setActiveGeneration(generation: number): void {
    this.#generationInUse = generation
  }

  /** An HMAC-SHA-256 of `text`, truncated to 132 bits. */
  fingerprint(text: string): string {
    return createHmac('sha256', this.#fingerprintKey).update(text).digest('base64url').slice(0, 22)
  }

  encrypt(associatedData: string, text: string, epoch = this.#epoch): string {
    const keyId = formatKeyId(this.#generationInUse, epoch)
    return [keyId, encrypt(this.#getDataKey(keyId), associatedData, text)].join('.')
  }

  decrypt(associatedData: string, ciphertext: string): string {
    const [keyId = '', body = ''] = ciphertext.split('.')
    return decrypt(this.#getDataKey(keyId), associatedData, body)
  }

  encryptCard(rootSeq: number, { pan, expiry }: Card): string {
    return this.encrypt(formatCardAssociatedData(rootSeq), expiry === undefined ? pan : `${pan}=${expiry}`)
  }

  /** The ciphertext of `token` as an operation's `encryptedCard`, which saves an encryption. Undefined if its key is old. */
  copyTokenCard({ id, encryptedCard }: ActiveToken): string | undefined {
    return this.needsReencryption(encryptedCard) ? undefined : [encryptedCard, id].join('.')
  }

  /** Undefined once the card has been erased. */
  decryptCard(operation: Operation): Card | undefined {
    if (operation.encryptedCard === null) return undefined
    const [pan = '', expiry] = this.#decryptCardText(operation, operation.encryptedCard).split('=')
    return { pan, expiry: expiry || undefined }
  }

  /** True if `ciphertext` is from a generation before the one in use. */
  needsReencryption(ciphertext: string | null): ciphertext is string {
    return ciphertext !== null && Number.parseInt(ciphertext, 10) < this.#generationInUse
  }

  /** Returns `operation` itself if its card is erased or already in the generation in use. */
  reencryptCard(operation: Operation): Operation {
    const { seq, rootSeq, encryptedCard } = operation
    if (!this.needsReencryption(encryptedCard)) return operation
    const text = this.#decryptCardText(operation, encryptedCard)
    // The row's own epoch, so that re-encrypting a store of any size adds at most one epoch's count to each key.
    return {
      ...operation,
      encryptedCard: this.encrypt(formatCardAssociatedData(rootSeq), text, computeEpoch(seq)),
    }
  }

  #decryptCardText({ rootSeq, client }: Operation, encryptedCard: string): string {
    const [, , id] = encryptedCard.split('.')
    return this.decrypt(
      id ? formatTokenAssociatedData({ client, id }) : formatCardAssociatedData(rootSeq),
      encryptedCard,
    )
  }

  #getDataKey(keyId: string): KeyObject {
    return this.#keysById.get(keyId) ?? this.#deriveDataKey(keyId)
  }

  #deriveDataKey(keyId: string): KeyObject {
    const [generation, epoch] = keyId.split('-')
    const generationKey = this.#getGenerationKey(Number(generation))
    const key =
      epoch === undefined
        ? generationKey
        : createSecretKey(Buffer.from(hkdfSync('sha256', generationKey, '', `epoch/${epoch}`, 32)))
    this.#keysById.set(keyId, key)
    return key
  }

  #getGenerationKey(generation: number): KeyObject {
    const key = this.#generationKeys[generation]
    if (key === undefined) throw new MissingGenerationError(generation)
    return key
  }
}
