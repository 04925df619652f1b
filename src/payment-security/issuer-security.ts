import { VerifiedMessage } from '../iso/derived-messages.ts'
import { omitMacFields } from '../iso/mac-field.ts'
import { type Message, panOf } from '../iso/message.ts'
import { isAdviceMti, isResponse } from '../iso/mti.ts'
import type { LinkSecurity, ProtectionFailure, UnauthenticatedMessage } from '../link/link-security.ts'
import {
  buildRejection,
  omitField,
  pinBlockField,
  withPinBlock,
  withPinPlaceholder,
} from '../profiles/security-fields.ts'
import { type Logger, withContext, withRateLimit } from '../runtime/logger.ts'
import { serializeError } from '../runtime/serialize-error.ts'
import { KeyExchange } from './key-exchange.ts'
import { MessageAuthenticator } from './message-authenticator.ts'
import type { InboundPin, PinRejection } from './pin-translator.ts'
import type { SecurityServices } from './services.ts'
import type { PeerSecuritySettings, PinSettings } from './settings.ts'

/** The MACs, PIN key and key changes of one issuer. */
export class IssuerSecurity implements LinkSecurity {
  readonly settings: PeerSecuritySettings
  readonly keyExchange: KeyExchange | undefined
  readonly services: SecurityServices
  readonly #authenticator: MessageAuthenticator | undefined
  readonly #log: Logger
  /** Resolves, and is unset, when every key change in progress has ended. */
  #keyChanges: Promise<unknown> | undefined

  constructor(settings: PeerSecuritySettings, issuerName: string, services: SecurityServices) {
    const { mac, keyExchange, dialect } = settings
    this.settings = settings
    this.keyExchange = keyExchange && new KeyExchange(keyExchange, settings, `issuer ${issuerName}`, services)
    this.services = services
    this.#authenticator = mac && new MessageAuthenticator(mac, dialect, services)
    this.#log = withRateLimit(withContext(services.log, { issuer: issuerName }), services.clock)
  }

  /** Why no MAC can be generated now. */
  findOutage(): string | undefined {
    const { module, keys } = this.services
    const name = this.settings.mac?.key
    if (name === undefined) return undefined
    if (!module.isAvailable()) return 'the security module is unreachable'
    return keys.findKey(name) ? undefined : `key "${name}" is not in the store`
  }

  /** The PIN block of `message`, if it must be translated: both its sender and this issuer have a PIN key. */
  findPin(
    message: Message | undefined,
    source: PinSettings | undefined,
    clientName: string,
  ): InboundPin | undefined {
    const hasPin = message?.fields[pinBlockField] !== undefined
    return hasPin && source && this.settings.pin ? { source, clientName, message } : undefined
  }

  /** `message` with zeros in place of its MAC and of the block of `pin`, so that it can be encoded synchronously. */
  addPlaceholders(message: Message, pin?: InboundPin): Message {
    const format = pin && this.settings.pin?.format
    const hasPin = format !== undefined && message.fields[pinBlockField] !== undefined
    const prepared = hasPin ? withPinPlaceholder(message, format) : message
    return this.requiresMac(message.mti)
      ? (this.#authenticator?.field.addPlaceholder(prepared) ?? prepared)
      : prepared
  }

  /** Replaces the placeholders in `message`, or fails by `deadlineAtMs`. Never rejects. */
  protectRequest(
    message: Message,
    deadlineAtMs: number,
    pin?: InboundPin,
  ): Promise<Message | ProtectionFailure> {
    const { clock } = this.services
    const { promise, resolve } = Promise.withResolvers<Message | ProtectionFailure>()
    const complete = (result: Message | ProtectionFailure): void => {
      timer.cancel()
      resolve(result)
    }
    const onFailure = (fields: object): void => {
      this.#log.error({ mti: message.mti, ...fields }, 'security module unavailable; message not sent')
      complete('security_module_unavailable')
    }
    const timer = clock.setTimeout(Math.max(0, deadlineAtMs - clock.monotonicMs()), () =>
      onFailure({ problem: 'the deadline passed before the module or a key change completed' }),
    )
    this.#fillPlaceholders(message, pin).then(complete, (error) => onFailure(serializeError(error)))
    return promise
  }

  requiresMac(mti: string): boolean {
    return this.#authenticator?.field.isRequired(mti) ?? false
  }

  signMessage(message: Message): Promise<Message> {
    return this.#authenticator?.signMessage(message) ?? Promise.resolve(message)
  }

  async verifyMessage(message: Message, bytes: Buffer): Promise<Message | UnauthenticatedMessage> {
    try {
      let result = await this.#authenticator?.verifyMessage(message, bytes)
      if (result === 'wrong' && this.#keyChanges && !this.keyExchange?.isKeyExchange(message)) {
        // The host may already use the key that is being stored.
        await this.#keyChanges
        result = await this.#authenticator?.verifyMessage(message, bytes)
      }
      if (typeof result !== 'string') return new VerifiedMessage(omitMacFields(message), message)
      const rejection = isResponse(message.mti) ? undefined : buildRejection(message, '63')
      return { problem: `an ${message.mti} has a ${result} MAC`, rejection }
    } catch (error) {
      this.#log.error(serializeError(error), 'security module unavailable; MAC not verified')
      return { problem: `the MAC of an ${message.mti} could not be verified` }
    }
  }

  handleKeyChange(request: Message): Promise<Message> | undefined {
    const exchange = this.keyExchange
    return exchange?.isKeyExchange(request) ? this.runKeyChange(() => exchange.acceptKey(request)) : undefined
  }

  /** Runs `change` after the earlier ones, so that keys are stored in the host's order. Requests wait meanwhile. */
  runKeyChange<Result>(change: () => Promise<Result>): Promise<Result> {
    const result = Promise.resolve(this.#keyChanges).then(change)
    const completion = Promise.allSettled([result]).then(() => {
      if (this.#keyChanges === completion) this.#keyChanges = undefined
    })
    this.#keyChanges = completion
    return result
  }

  async #fillPlaceholders(message: Message, pin: InboundPin | undefined): Promise<Message | PinRejection> {
    if (this.#keyChanges) await this.#keyChanges
    const translated = pin ? await this.#translatePin(message, pin) : message
    if (typeof translated === 'string' || !this.requiresMac(message.mti)) return translated
    return await this.signMessage(translated)
  }

  async #translatePin(message: Message, pin: InboundPin): Promise<Message | PinRejection> {
    const destination = this.settings.pin
    if (destination === undefined || message.fields[pinBlockField] === undefined) return message
    const result = await this.services.pinTranslator.translatePin(pin, destination, panOf(message.fields))
    if (typeof result !== 'string') return withPinBlock(message, result)
    this.#log.warn({ client: pin.clientName, mti: message.mti, problem: result }, 'PIN block rejected')
    // An advice reports a debit that has already happened, so it is forwarded without the block.
    return isAdviceMti(message.mti) ? omitField(message, pinBlockField) : result
  }
}
