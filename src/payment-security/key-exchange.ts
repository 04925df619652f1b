import { encode } from '../iso/codec/index.ts'
import type { Message } from '../iso/message.ts'
import { buildAcceptance, buildRejection, isKeyExchange } from '../profiles/security-fields.ts'
import { type Logger, withRateLimit } from '../runtime/logger.ts'
import { serializeError } from '../runtime/serialize-error.ts'
import { InvalidKeyError, ModuleUnavailableError, SecurityError } from '../security-module/errors.ts'
import type { KeyHandle, KeySource, KeySpec } from '../security-module/security-module.ts'
import { identifyTerminal } from './key-directory.ts'
import { formatKeyRecordName, saveKey } from './key-store.ts'
import type { SecurityServices } from './services.ts'
import type { KeyExchangeSettings, KeyReference, PeerSecuritySettings } from './settings.ts'

const kcvDigitCount = 6

/** Receives keys from one peer, and generates keys for it. A key is stored before its message has a response. */
export class KeyExchange {
  readonly settings: KeyExchangeSettings
  readonly target: KeyReference
  readonly #peer: PeerSecuritySettings
  readonly #services: SecurityServices
  /** The peer, as the audit log names it. */
  readonly #actor: string
  readonly #rateLimitedLog: Logger

  constructor(
    settings: KeyExchangeSettings,
    peer: PeerSecuritySettings,
    actor: string,
    services: SecurityServices,
  ) {
    this.settings = settings
    this.target = peer[settings.target] as KeyReference
    this.#peer = peer
    this.#actor = actor
    this.#services = services
    this.#rateLimitedLog = withRateLimit(services.log, services.clock)
  }

  isKeyExchange(message: Message): boolean {
    return isKeyExchange(message, this.settings)
  }

  carriesKey({ fields }: Message): boolean {
    return Boolean(fields[this.settings.field]?.trim())
  }

  /** Stores the key in `request`, and resolves to the response. Never rejects. */
  acceptKey(request: Message): Promise<Message> {
    return this.importKey(request).then(
      () => buildAcceptance(request, this.settings.acceptedCode),
      (error) => this.#rejectRequest(request, error),
    )
  }

  /** Stores a new key, and resolves to the response that carries it. `macKey` verified `request`. Never rejects. */
  async issueKey(request: Message, macKey: KeyHandle | undefined): Promise<Message> {
    const { field, format, acceptedCode } = this.settings
    const buildResponse = (text: string): Message =>
      buildAcceptance(request, acceptedCode, { [field]: this.#formatField(text) })
    try {
      const unreceivedKey = macKey && (await this.#findUnreceivedKey(request, macKey))
      if (unreceivedKey) return buildResponse(unreceivedKey)
      const kek = this.#services.keys.requireCurrentKey(this.settings.kek)
      const { key, exportedKey } = await this.#services.module.generateKey(this.#buildSpec(kek), {
        kek,
        format,
      })
      const issuedKey = format === 'ecb' ? exportedKey + key.kcv : exportedKey
      const response = buildResponse(issuedKey)
      // Throws EncodeError, before a key that the peer cannot receive replaces the current one.
      encode(this.#peer.dialect, response)
      await this.#saveKey(key, request, issuedKey)
      return response
    } catch (error) {
      return this.#rejectRequest(request, error)
    }
  }

  /** Stores the key in `message`. Rejects, leaving the current key, if it is malformed or has a wrong KCV. */
  async importKey(message: Message): Promise<void> {
    const { keys, module } = this.#services
    const kek = keys.requireCurrentKey(this.settings.kek)
    const source = this.#parseField(message.fields[this.settings.field]?.trim() ?? '', kek)
    await this.#saveKey(await module.importKey(this.#buildSpec(kek), source), message)
  }

  logFailure(error: unknown): void {
    const fields = { peer: this.#actor, key: this.target.key, ...serializeError(error) }
    this.#rateLimitedLog.warn(fields, 'key exchange failed')
  }

  #rejectRequest(request: Message, error: unknown): Message {
    this.logFailure(error)
    const isInvalidKey = error instanceof SecurityError && !(error instanceof ModuleUnavailableError)
    return buildRejection(request, isInvalidKey ? '63' : '96')
  }

  /**
   * The last issued key, if `macKey` is the key that it replaced: the peer has then missed the response. Another new
   * key would invalidate `macKey`, and with it every later request of that peer.
   */
  async #findUnreceivedKey(request: Message, macKey: KeyHandle): Promise<string | undefined> {
    if (this.settings.target !== 'mac') return undefined
    const name = formatKeyRecordName(this.target.key, identifyTerminal(this.target, request))
    const stored = (await this.#services.store.queries.findRecord(name))?.value
    return stored?.previous?.kcv === macKey.kcv ? stored.issuedKey : undefined
  }

  async #saveKey(handle: KeyHandle, message: Message, issuedKey?: string): Promise<void> {
    const { store, keys, log } = this.#services
    const { key: name } = this.target
    const terminal = identifyTerminal(this.target, message)
    const initialPrevious = keys.findKey(name)?.current
    await saveKey(store, {
      actor: this.#actor,
      action: 'key exchange',
      name,
      terminal,
      handle,
      issuedKey,
      initialPrevious,
    })
    await keys.refresh()
    log.info({ peer: this.#actor, key: name, terminal, kcv: handle.kcv }, 'key changed')
  }

  #buildSpec(kek: KeyHandle): KeySpec {
    const { target: usage } = this.settings
    const { mac, pin } = this.#peer
    const { algorithm, isTerminalKey } = this.#services.keys.findKey(this.target.key)?.current ?? kek
    if (usage === 'pin') return { usage, isTerminalKey, algorithm: pin?.format === 4 ? 'aes' : 'tdes' }
    const macAlgorithm = mac?.algorithm
    return {
      usage,
      isTerminalKey,
      macAlgorithm,
      algorithm: macAlgorithm === 'iso9797-3' ? 'tdes' : algorithm,
    }
  }

  #parseField(value: string, kek: KeyHandle): KeySource {
    const { format, field } = this.settings
    if (format === 'tr31') {
      const text = this.#isBinaryField() ? Buffer.from(value, 'hex').toString('latin1') : value
      return { type: 'tr31', kek, keyBlock: text.replace(/[\0 ]+$/, '') }
    }
    // Zeros after the KCV fill a fixed-length field.
    const [, encryptedKey, kcv] = value.match(/^((?:[\da-f]{16}){1,4}?)([\da-f]{6})0*$/i) ?? []
    if (encryptedKey !== undefined && kcv !== undefined) return { type: 'ecb', kek, encryptedKey, kcv }
    throw new InvalidKeyError(
      `DE${field} has ${value.length} characters; expected the key in hex and a ${kcvDigitCount}-digit KCV`,
    )
  }

  #formatField(text: string): string {
    const { format, field } = this.settings
    const isBinary = this.#isBinaryField()
    const { prefix, characters = 0 } = this.#peer.dialect.fields[field] ?? {}
    const value = format === 'tr31' && isBinary ? Buffer.from(text).toString('hex') : text
    return prefix === 0 ? value.padEnd(characters, format === 'ecb' || isBinary ? '0' : ' ') : value
  }

  #isBinaryField(): boolean {
    return this.#peer.dialect.fields[this.settings.field]?.type === 'b'
  }
}
