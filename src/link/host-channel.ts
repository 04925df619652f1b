import type { Duplex } from 'node:stream'
import type { Message } from '../iso/message.ts'
import { isResponse } from '../iso/mti.ts'
import { FramedConnection, type SendResponse } from '../iso/transport/framed-connection.ts'
import type { Clock } from '../runtime/clock.ts'
import type { Logger } from '../runtime/logger.ts'
import { ConnectionAuthenticator } from './connection-authenticator.ts'
import type { LinkSecurity } from './link-security.ts'
import type { LinkSettings } from './settings.ts'

export interface HostChannelDependencies {
  settings: LinkSettings
  clock: Clock
  log: Logger
  security?: LinkSecurity | undefined
  /** A frame that is not a response. */
  onOtherFrame(kind: 'decoded' | 'undecodable'): void
  /** Takes a request that needs the store. Returns undefined for any other. */
  readonly onHostRequest?: ((request: Message) => Promise<Message | undefined> | undefined) | undefined
  isReadingPaused(): boolean
  /** `event` is a constant, for the rate-limited log. */
  onError(event: string, reason: string): void
  onDrain(): void
}

interface HostChannelOptions extends HostChannelDependencies {
  onResponse(response: Message, bytes: Buffer): void
  onHostSignOn(): void
  onHostSignOff(): void
  onUndecodable(explanation: string): void
  onEnd(reason?: string): void
}

/** The most that is decoded between two checks of `isReadingPaused`. */
const maxReadBytes = 2048
const droppedFieldsEvent = 'unreadable private fields dropped from a response; check `dialect`'
const handlerErrorEvent = 'a message from the issuer was not handled'

/** Reads, authenticates and dispatches the messages on one socket to the host. It has no session state. */
export class HostChannel {
  readonly framed: FramedConnection
  /** Adds the MAC, if the issuer has one. Throws EncodeError. */
  readonly sendMessage: SendResponse
  readonly #options: HostChannelOptions
  readonly #socket: Duplex

  constructor(socket: Duplex, options: HostChannelOptions) {
    const { clock, log, settings, security } = options
    const issuer = settings.name
    this.#options = options
    this.#socket = socket
    const authenticator =
      security &&
      new ConnectionAuthenticator({
        security,
        onMessage: (message, bytes, sendResponse) => this.#onMessage(message, bytes, sendResponse),
        onConsumedMessage: () => options.onOtherFrame('decoded'),
        onError: options.onError,
        hasBackpressure: () => this.framed.hasBackpressure,
      })
    // With a `readable` listener, the socket emits `data` only for what `readAvailable` reads.
    socket.on('readable', () => this.readAvailable())
    this.framed = new FramedConnection(socket, {
      clock,
      wire: settings.wire,
      maxFrameBytes: settings.maxFrameBytes,
      onMessage: (message, sendResponse, _connection, bytes) =>
        authenticator
          ? authenticator.verifyMessage(message, bytes, sendResponse)
          : this.#onMessage(message, bytes, sendResponse),
      onUndecodable: (_error, explanation) => {
        options.onUndecodable(explanation)
        options.onOtherFrame('undecodable')
        options.onError('undecodable message from the issuer', explanation)
      },
      onDroppedFields: (fields, mti) => log.warn({ issuer, mti, fields }, droppedFieldsEvent),
      onHandlerError: () => log.error({ issuer }, handlerErrorEvent),
      onDrain: options.onDrain,
      onEnd: options.onEnd,
    })
    const send: SendResponse = (message) => this.framed.send(message)
    this.sendMessage = authenticator ? (message) => authenticator.sendWithMac(message, send) : send
  }

  /** Unread input applies TCP backpressure to the host. */
  readAvailable(): void {
    while (!this.#options.isReadingPaused()) {
      const byteCount = this.#socket.readableLength > maxReadBytes ? maxReadBytes : undefined
      if (this.#socket.read(byteCount) === null) return
    }
  }

  #onMessage(message: Message, bytes: Buffer, sendResponse: SendResponse): void {
    const { log, settings, onResponse, onOtherFrame, onHostRequest } = this.#options
    if (isResponse(message.mti)) {
      onResponse(message, bytes)
      return
    }
    onOtherFrame('decoded')
    const pendingResponse = onHostRequest?.(message)
    if (pendingResponse) {
      pendingResponse
        .then((response) => response && !this.framed.hasBackpressure && sendResponse(response))
        .catch(() => log.error({ issuer: settings.name }, handlerErrorEvent))
      return
    }
    const { type, response } = settings.networkManagement.respondToHost(message)
    if (!response)
      log.warn({ issuer: settings.name, mti: message.mti }, 'the issuer sent a request that is not supported')
    // A host that sends requests and reads no responses must not grow the write buffer.
    else if (!this.framed.hasBackpressure) sendResponse(response)
    if (type === 'signOn') this.#options.onHostSignOn()
    else if (type === 'signOff') this.#options.onHostSignOff()
  }
}
