import type { Duplex } from 'node:stream'
import type { Clock, Timer } from '../../runtime/clock.ts'
import { InputQueue } from '../../runtime/input-queue.ts'
import { describeSocketError } from '../../runtime/network.ts'
import { DecodeError } from '../errors.ts'
import type { Message } from '../message.ts'
import { decodeFrame, explainFrame } from './decode-frame.ts'
import { type Frame, FrameSplitter, FramingError, frameMessage, type Wire } from './framing.ts'
import { suggestFraming } from './framing-diagnostics.ts'

/** Writes `response` on the request's connection. Repeatable; a no-op once closed. Throws EncodeError. */
export type SendResponse = (response: Message) => void

/** A message is in flight until its handler returns or its promise settles. A handler need not respond. */
export interface MessageHandlers {
  /** `bytes` is the message as received, from the MTI on, for MAC verification. It shares the read buffer. */
  onMessage(
    message: Message,
    sendResponse: SendResponse,
    connection: FramedConnection,
    bytes: Buffer,
  ): unknown
  onUndecodable?(error: DecodeError, explanation: string, sendResponse: SendResponse): unknown
}

export interface ConnectionOptions extends MessageHandlers {
  clock: Clock
  wire: Wire
  maxFrameBytes?: number
  halfFrameTimeoutMs?: number
  /**
   * Set on a server, which pauses delivery at this many messages in flight and under write backpressure.
   * A client never pauses, or the two sides could deadlock.
   */
  maxInFlight?: number
  /** A handler threw or rejected. Without this, the connection closes. */
  onHandlerError?(error: unknown): void
  /** If set, a response loses its unreadable private fields, and is delivered after this call. */
  onDroppedFields?(fieldNumbers: readonly number[], mti: string): void
  /** Write backpressure has ended. */
  onDrain?(): void
  /** Called once, after the last message. `reason` is undefined for an orderly close. */
  onEnd?(reason: string | undefined): void
}

export const defaultHalfFrameTimeoutMs = 10_000

/** How long a closing connection waits for its peer to read the last bytes and close. */
const lingerMs = 2000

/** A longer batch saves few system calls, and leaves the peer idle while this side prepares the rest. */
const maxWritesPerBatch = 32

/** Sends and receives framed messages on a socket, for every client and server in the project. */
export class FramedConnection {
  /** Resolves when the socket has closed. */
  readonly closed: Promise<void>
  /** During `onMessage`: the earliest monotonic time at which the message's last byte can have arrived. */
  arrivedAtMs = 0
  readonly #socket: Duplex
  readonly #input: InputQueue
  readonly #options: ConnectionOptions
  readonly #splitter: FrameSplitter
  #hasEnded = false
  #hasPeerEnded = false
  #isPaused = false
  #inFlightCount = 0
  #writeQueue: Buffer[] = []
  #queuedBytes = 0
  #halfFrameTimer: Timer | undefined
  #lingerTimer: Timer | undefined
  /** The first read, kept until a message decodes, to diagnose a framing mismatch. */
  #firstChunk: Buffer | undefined

  constructor(socket: Duplex, options: ConnectionOptions) {
    this.#socket = socket
    this.#options = options
    this.#input = new InputQueue(socket, options.clock)
    const { framing } = options.wire
    const echoKeepAlive = (bytes: Buffer): void => {
      if (!this.hasBackpressure) this.write(bytes)
    }
    this.#splitter = new FrameSplitter(
      framing,
      options.maxFrameBytes,
      framing.echoKeepAlive ? echoKeepAlive : undefined,
    )
    socket.once('data', (chunk: Buffer) => {
      this.#firstChunk = chunk
    })
    socket.on('data', (chunk: Buffer) => {
      if (this.#hasEnded) return
      this.#input.pushChunk(chunk)
      this.#processInput()
    })
    socket.on('end', () => {
      this.#hasPeerEnded = true
      this.#processInput()
    })
    socket.on('drain', () => this.#onWritten())
    socket.on('error', (error) => this.#stopReading(describeSocketError(error)))
    this.closed = new Promise((resolve) => {
      socket.on('close', () => {
        this.#stopReading()
        this.#lingerTimer?.cancel()
        resolve()
      })
    })
  }

  /** True while the peer reads more slowly than this side writes. */
  get hasBackpressure(): boolean {
    return this.#socket.writableNeedDrain || this.#queuedBytes >= this.#socket.writableHighWaterMark
  }

  get unflushedBytes(): number {
    return this.#queuedBytes + this.#socket.writableLength
  }

  /** Describes the partly received frame, if there is one. */
  get partialFrameDescription(): string | undefined {
    const { bufferedBytes } = this.#splitter
    if (bufferedBytes === 0) return undefined
    return this.#appendSuggestion(
      `a frame stopped after ${bufferedBytes} bytes, short of its length; check \`framing\``,
    )
  }

  /** Throws EncodeError. */
  send(message: Message): void {
    this.write(frameMessage(this.#options.wire, message))
  }

  /** Writes `bytes` unchanged, batched with other writes of this event loop iteration. */
  write(bytes: Buffer): void {
    if (!this.#socket.writable) return
    this.#queuedBytes += bytes.length
    const queueLength = this.#writeQueue.push(bytes)
    if (queueLength === maxWritesPerBatch) this.flush()
    if (queueLength > 1) return
    this.#options.clock.setImmediate(() => {
      this.flush()
      this.#onWritten()
    })
  }

  /** Passes the batched writes to the socket now. */
  flush(): void {
    if (this.#writeQueue.length === 0) return
    const bytes = Buffer.concat(this.#writeQueue)
    this.#writeQueue = []
    this.#queuedBytes = 0
    if (this.#socket.writable) this.#socket.write(bytes)
  }

  /** Delivers no new messages, waits for those in flight, flushes, and closes. */
  close(): Promise<void> {
    this.#stopReading()
    return this.closed
  }

  /** Closes immediately, and discards unflushed bytes. */
  destroy(): void {
    this.#socket.destroy()
    this.#stopReading()
  }

  #onWritten(): void {
    if (this.hasBackpressure) return
    if (this.#isPaused) this.#processInput()
    this.#options.onDrain?.()
  }

  #processInput(): void {
    const { maxInFlight } = this.#options
    while (!this.#hasEnded) {
      const mustPause =
        maxInFlight !== undefined && (this.#inFlightCount >= maxInFlight || this.hasBackpressure)
      this.#setPaused(mustPause)
      const frame = mustPause ? undefined : this.#readFrame()
      if (!frame) return
      this.#stopHalfFrameTimer()
      this.#handleFrame(frame)
    }
  }

  #setPaused(isPaused: boolean): void {
    if (isPaused === this.#isPaused) return
    this.#isPaused = isPaused
    this.#stopHalfFrameTimer()
  }

  #readFrame(): Frame | undefined {
    try {
      const frame = this.#splitFrame()
      if (frame) return frame
      if (this.#hasPeerEnded) this.#stopReading(this.partialFrameDescription)
      else if (this.#splitter.bufferedBytes === 0) this.#stopHalfFrameTimer()
      else {
        const { clock, halfFrameTimeoutMs = defaultHalfFrameTimeoutMs } = this.#options
        this.#halfFrameTimer ??= clock.setTimeout(halfFrameTimeoutMs, () =>
          this.#stopReading(this.partialFrameDescription),
        )
      }
    } catch (error) {
      if (!(error instanceof FramingError)) throw error
      this.#stopReading(this.#appendSuggestion(error.message))
    }
    return undefined
  }

  #splitFrame(): Frame | undefined {
    for (;;) {
      const frame = this.#splitter.next()
      const chunk = frame ? undefined : this.#input.shiftChunk()
      if (!chunk) return frame
      this.arrivedAtMs = chunk.arrivedAtMs
      this.#splitter.push(chunk.bytes)
    }
  }

  #stopHalfFrameTimer(): void {
    this.#halfFrameTimer?.cancel()
    this.#halfFrameTimer = undefined
  }

  #handleFrame(frame: Frame): void {
    this.#inFlightCount++
    let handlerResult: unknown
    try {
      handlerResult = this.#deliverFrame(frame)
    } catch (error) {
      handlerResult = Promise.reject(error)
    }
    if (handlerResult instanceof Promise) handlerResult.then(this.#onHandlerDone, this.#onHandlerFailed)
    else this.#decrementInFlight()
  }

  #deliverFrame(frame: Frame): unknown {
    const { wire, onDroppedFields } = this.#options
    const sendResponse: SendResponse = (response) =>
      this.write(frameMessage(wire, response, frame.responseHeaders))
    let message: Message
    try {
      message = decodeFrame(wire.dialect, frame, onDroppedFields)
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error
      const explanation = this.#appendSuggestion(explainFrame(wire.dialect, frame, error))
      return this.#options.onUndecodable?.(error, explanation, sendResponse)
    }
    this.#firstChunk = undefined
    return this.#options.onMessage(message, sendResponse, this, frame.body)
  }

  readonly #onHandlerDone = (): void => {
    this.#decrementInFlight()
    if (this.#isPaused) this.#processInput()
  }

  readonly #onHandlerFailed = (error: unknown): void => {
    if (this.#options.onHandlerError) this.#options.onHandlerError(error)
    else this.#stopReading('a message handler failed')
    this.#onHandlerDone()
  }

  #decrementInFlight(): void {
    if (--this.#inFlightCount === 0 && this.#hasEnded) this.#endSocket()
  }

  #appendSuggestion(reason: string): string {
    const suggestion = this.#firstChunk && suggestFraming(this.#options.wire.framing, this.#firstChunk)
    return suggestion ? `${reason} (${suggestion})` : reason
  }

  #stopReading(reason?: string): void {
    if (this.#hasEnded) return
    this.#hasEnded = true
    // Input is read and dropped from here on: closing with unread bytes would reset the connection and lose responses.
    this.#input.discardChunks()
    this.#setPaused(false)
    this.#stopHalfFrameTimer()
    this.#options.onEnd?.(reason)
    if (this.#inFlightCount === 0) this.#endSocket()
  }

  #endSocket(): void {
    if (this.#socket.destroyed) return
    this.flush()
    this.#socket.end()
    this.#lingerTimer = this.#options.clock.setTimeout(lingerMs, () => this.#socket.destroy())
  }
}
