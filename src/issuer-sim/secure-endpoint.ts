import type { Message } from '../iso/message.ts'
import { isResponse } from '../iso/mti.ts'
import type { FramedConnection, SendResponse } from '../iso/transport/framed-connection.ts'
import type { Clock } from '../runtime/clock.ts'
import type { MessageBuilder } from './message-builder.ts'
import type { MessageHandler } from './message-handler.ts'
import type { HostSecurity } from './security.ts'

export interface KeyChangeResult {
  kcv: string
  isAccepted: boolean
  /** Null if the gateway did not respond. */
  responseCode: string | null
}

interface SecureEndpointOptions {
  security: HostSecurity
  handler: MessageHandler
  builder: MessageBuilder
  clock: Clock
  /** A sign-on with a new STAN, whose code a key change replaces. */
  buildNetworkRequest(): Message
}

const keyChangeTimeoutMs = 5000

/** Verifies each message before the ledger receives it, signs the responses, and exchanges keys. */
export class SecureEndpoint {
  readonly #options: SecureEndpointOptions
  readonly #pendingByStan = new Map<string | undefined, (response: Message) => void>()
  /** Oldest first. */
  readonly #connections = new Set<FramedConnection>()

  constructor(options: SecureEndpointOptions) {
    this.#options = options
  }

  handleMessage(
    message: Message,
    sendResponse: SendResponse,
    connection: FramedConnection,
    bytes: Buffer,
  ): unknown {
    const { security, handler, builder } = this.#options
    if (!this.#connections.has(connection)) {
      this.#connections.add(connection)
      connection.closed.then(() => this.#connections.delete(connection))
    }
    const signResponse = security.verifyMac(message, bytes)
    const sendSigned: SendResponse = (response) =>
      sendResponse(signResponse ? signResponse(response) : security.signMessage(response))
    if (isResponse(message.mti)) {
      if (signResponse) this.#pendingByStan.get(message.fields[11])?.(message)
    } else if (signResponse === undefined) {
      return handler.respondDirectly(message, builder.buildResponse(message, '63'), sendSigned, connection)
    } else if (security.isKeyRequest(message)) {
      const { fields, activateKey } = security.offerKey()
      activateKey()
      const response = builder.buildResponse(message, '00')
      Object.assign(response.fields, fields)
      return handler.respondDirectly(message, response, sendSigned, connection)
    } else if (security.hasWrongPin(message)) handler.requestsWithWrongPin.add(message)
    return handler.handleMessage(message, sendSigned, connection)
  }

  async changeKey(): Promise<KeyChangeResult> {
    const { security, clock, buildNetworkRequest } = this.#options
    const connection = [...this.#connections].at(-1)
    const { fields, kcv, activateKey } = security.offerKey()
    if (connection === undefined) return { kcv, isAccepted: false, responseCode: null }
    const request = buildNetworkRequest()
    Object.assign(request.fields, fields)
    const { promise, resolve } = Promise.withResolvers<Message | undefined>()
    this.#pendingByStan.set(request.fields[11], resolve)
    const timer = clock.setTimeout(keyChangeTimeoutMs, () => resolve(undefined))
    connection.send(security.signMessage(request))
    const responseCode = (await promise)?.fields[39] ?? null
    timer.cancel()
    this.#pendingByStan.delete(request.fields[11])
    const isAccepted = ['00', '000', '800'].includes(responseCode ?? '')
    if (isAccepted) activateKey()
    return { kcv, isAccepted, responseCode }
  }
}
