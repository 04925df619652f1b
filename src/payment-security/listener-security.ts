import { omitMacFields } from '../iso/mac-field.ts'
import type { Message } from '../iso/message.ts'
import { buildRejection } from '../profiles/security-fields.ts'
import { readResponseIds } from '../profiles/stored-messages.ts'
import { type Logger, withContext, withRateLimit } from '../runtime/logger.ts'
import { serializeError } from '../runtime/serialize-error.ts'
import { TokenBucket } from '../runtime/token-bucket.ts'
import { InvalidKsnError, SecurityError } from '../security-module/errors.ts'
import type { KeyHandle } from '../security-module/security-module.ts'
import { StoreUnavailableError } from '../store/driver.ts'
import { KeyExchange } from './key-exchange.ts'
import { MessageAuthenticator } from './message-authenticator.ts'
import type { SecurityServices } from './services.ts'
import type { PeerSecuritySettings } from './settings.ts'

/** Writes `response`, after passing it to `signResponse` as the last change. */
export type SendSigned = (response: Message, signResponse: SignResponse) => Promise<void>
export type SignResponse = (response: Message) => Message | Promise<Message>

const keyExchangeLimit = { burstCount: 1000, perSecond: 50 }

/** Verifies one listener's requests, signs its responses, and serves its key exchanges. */
export class ListenerSecurity {
  readonly #services: SecurityServices
  readonly #authenticator: MessageAuthenticator | undefined
  readonly #keyExchange: KeyExchange | undefined
  readonly #keyExchangeBucket = new TokenBucket(keyExchangeLimit)
  readonly #log: Logger

  constructor(settings: PeerSecuritySettings, clientName: string, services: SecurityServices) {
    const { mac, keyExchange, dialect } = settings
    this.#services = services
    this.#authenticator = mac && new MessageAuthenticator(mac, dialect, services)
    this.#keyExchange =
      keyExchange && new KeyExchange(keyExchange, settings, `client ${clientName}`, services)
    this.#log = withRateLimit(withContext(services.log, { client: clientName }), services.clock)
  }

  /**
   * Calls `handleRequest` only if `request` is authentic. If the module fails, nothing is sent: the request may repeat
   * an approval, and without a response its sender repeats or reverses it.
   */
  async handleMessage(
    request: Message,
    bytes: Buffer,
    handleRequest: (request: Message) => Message | Promise<Message | undefined>,
    send: SendSigned,
  ): Promise<void> {
    const authenticator = this.#authenticator
    try {
      const key = authenticator?.field.isRequired(request.mti)
        ? await authenticator.verifyMessage(request, bytes)
        : undefined
      if (typeof key === 'string') {
        const { stan } = readResponseIds(request)
        this.#log.warn({ mti: request.mti, stan, problem: `${key} MAC` }, 'acquirer answered 63')
        return await this.sendRejection(buildRejection(request, '63'), request, send)
      }
      const response = await (this.#exchangeKey(request, key) ??
        handleRequest(authenticator ? omitMacFields(request) : request))
      // The key that verified the request: its sender may not have received a newer one.
      if (response) await send(response, this.#createSigner(key, request))
    } catch (error) {
      this.#logUnavailable(error)
    }
  }

  /**
   * Sends the `response` to a `request` that was not verified. It has no MAC if `request` has no valid KSN, or if the
   * sender could reuse that MAC in `request`.
   */
  async sendRejection(response: Message, request: Message, send: SendSigned): Promise<void> {
    const authenticator = this.#authenticator
    try {
      const [key] =
        authenticator?.field.isRequired(request.mti) && authenticator.field.coversMti
          ? await this.#services.keys.listValidKeys(authenticator.settings, request)
          : []
      await send(response, this.#createSigner(key, request))
    } catch (error) {
      if (error instanceof InvalidKsnError) await send(response, omitMacFields)
      else this.#logUnavailable(error)
    }
  }

  #createSigner(key: KeyHandle | undefined, request: Message): SignResponse {
    const authenticator = this.#authenticator
    return authenticator && key
      ? (response) => authenticator.signMessage(response, key, request)
      : omitMacFields
  }

  #exchangeKey(request: Message, macKey: KeyHandle | undefined): Message | Promise<Message> | undefined {
    const exchange = this.#keyExchange
    if (!exchange?.isKeyExchange(request)) return undefined
    const nowMs = this.#services.clock.monotonicMs()
    if (this.#keyExchangeBucket.refill(nowMs) < 1) {
      this.#log.warn(keyExchangeLimit, 'key exchange rate limit exceeded')
      return buildRejection(request, '96')
    }
    this.#keyExchangeBucket.consume(1, nowMs)
    return exchange.carriesKey(request) ? exchange.acceptKey(request) : exchange.issueKey(request, macKey)
  }

  #logUnavailable(error: unknown): void {
    if (!(error instanceof SecurityError || error instanceof StoreUnavailableError)) throw error
    this.#log.error(serializeError(error), 'MAC unavailable; no response sent to the acquirer')
  }
}
