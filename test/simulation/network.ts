import { Duplex } from 'node:stream'
import { decode } from '../../src/iso/codec/index.ts'
import { loadDialect } from '../../src/iso/dialect/dialect.ts'
import type { Message } from '../../src/iso/message.ts'
import { defaultFraming } from '../../src/iso/transport/framing.ts'
import type { Network, ServerOptions } from '../../src/runtime/network.ts'
import type { ProcessInstance, SimulationEnvironment } from './environment.ts'

export const wire = { dialect: loadDialect('iso87-ascii'), framing: defaultFraming }

/** Observes the traffic of one port, in both directions. */
export interface TrafficObserver {
  onWritten(message: Message): void
  /** Returning false drops the message. */
  onArrival(message: Message): boolean
  mayDuplicate(message: Message): boolean
}

interface Frame {
  bytes: Buffer
  /** Undefined for garbage. */
  message: Message | undefined
}

const maxDelayMs = 20_000

/**
 * TCP through a faulty switch. Bytes stay in order, but whole messages are dropped, duplicated or delayed,
 * and a delayed message outlives its connection.
 */
export class SimulatedNetwork {
  readonly environment: SimulationEnvironment
  readonly observers = new Map<number, TrafficObserver>()
  readonly sockets = new Set<SimulatedSocket>()
  readonly #servers = new Map<number, { instance: ProcessInstance; options: ServerOptions }>()
  readonly #partitionedUntilMs = new Map<number, number>()

  constructor(environment: SimulationEnvironment) {
    this.environment = environment
  }

  bindToProcess(instance: ProcessInstance): Network {
    return {
      connect: async ({ port }) => {
        await instance.sleep(1)
        const socket = this.environment.shouldInject('connection refused')
          ? undefined
          : this.open(instance, port)
        if (socket === undefined) throw new Error('ECONNREFUSED')
        return socket
      },
      listen: async (address, options) => {
        this.#servers.set(address.port, { instance, options })
        const close = async () => {
          this.#servers.delete(address.port)
          const acceptedSockets = [...this.sockets].filter(
            (socket) => socket.instance === instance && socket.port === address.port,
          )
          await Promise.all(
            acceptedSockets.map((socket) => new Promise((resolve) => socket.once('close', resolve))),
          )
        }
        return { address, close }
      },
    }
  }

  open(instance: ProcessInstance, port: number) {
    const server = this.#servers.get(port)
    if (
      !server ||
      server.instance.isTerminated ||
      this.#partitionedUntilMs.get(port) > this.environment.timeline.nowMs
    )
      return undefined
    const [clientSocket, serverSocket] = [
      new SimulatedSocket(this, instance, port, true),
      new SimulatedSocket(this, server.instance, port, false),
    ]
    clientSocket.peer = serverSocket
    serverSocket.peer = clientSocket
    server.options.onConnection(serverSocket, 'simulated')
    return clientSocket
  }

  /** Silently drops all traffic of `port` for `durationMs`. */
  partition(port: number, durationMs: number) {
    this.#partitionedUntilMs.set(port, this.environment.timeline.nowMs + durationMs)
    for (const socket of this.sockets) if (socket.port === port) socket.isBlackholed = true
  }
}

/** One end of a connection. */
class SimulatedSocket extends Duplex {
  readonly instance: ProcessInstance
  readonly port: number
  readonly isClient: boolean
  peer: SimulatedSocket
  isBlackholed = false
  readonly #network: SimulatedNetwork
  readonly #receiveQueue: (() => void)[] = []
  readonly #onTerminated = () => this.destroy()

  constructor(network: SimulatedNetwork, instance: ProcessInstance, port: number, isClient: boolean) {
    super({ allowHalfOpen: true })
    this.#network = network
    this.instance = instance
    this.port = port
    this.isClient = isClient
    network.sockets.add(this)
    instance.terminationListeners.add(this.#onTerminated)
  }

  /** Only the issuers' ports have observers. */
  readonly #decodeMessage = (bytes: Buffer) => {
    const {
      environment: { host },
      observers,
    } = this.#network
    if (!observers.has(this.port)) return decode(wire.dialect, bytes)
    return host.normalizeMessage(decode(host.resolved.wire.dialect, bytes))
  }

  _read() {}

  _write(chunk: Buffer, _encoding, done) {
    if (this.instance.passCrashPoint('crash before a write'))
      this.#transmit(splitFrames(chunk, this.#decodeMessage))
    this.instance.passCrashPoint('crash after a write')
    done()
  }

  _final(done) {
    if (!this.isBlackholed) this.peer.#receive(() => this.peer.push(null))
    done()
  }

  _destroy(error, done) {
    this.#network.sockets.delete(this)
    this.instance.terminationListeners.delete(this.#onTerminated)
    if (!this.isBlackholed && !this.writableFinished) this.peer.#reset()
    done(error)
  }

  #transmit(frames: Frame[]) {
    const { environment, observers } = this.#network
    const observer = observers.get(this.port)
    const deliverable: Frame[] = []
    for (const frame of frames) {
      if (frame.message) observer?.onWritten(frame.message)
      if (this.isBlackholed || environment.shouldInject('message lost')) continue
      if (environment.shouldInject('message delayed')) this.#delayFrame(frame)
      else deliverable.push(frame)
      if (
        frame.message &&
        observer?.mayDuplicate(frame.message) &&
        environment.shouldInject('message duplicated')
      )
        this.#delayFrame(frame)
    }
    if (environment.shouldInject('connection blackholed')) this.isBlackholed = true
    const isReset = environment.shouldInject('connection reset')
    this.peer.#deliver(
      isReset ? deliverable.slice(0, environment.rng.nextInteger(0, deliverable.length)) : deliverable,
    )
    if (isReset) for (const socket of [this, this.peer]) socket.#reset()
  }

  #delayFrame(frame: Frame) {
    const { environment, sockets } = this.#network
    environment.timeline.setTimeout(environment.rng.nextLogUniform(maxDelayMs), () => {
      if (sockets.has(this.peer) && sockets.has(this)) return this.peer.#deliver([frame])
      if (!frame.message) return
      if (!this.isClient) {
        const other = sockets
          .values()
          .find((socket) => socket.port === this.port && socket.isClient && !socket.isBlackholed)
        if (other) other.#deliver([frame])
        return
      }
      const temporarySocket = this.#network.open(environment.externalProcess, this.port)
      if (temporarySocket === undefined) return
      temporarySocket.peer.#deliver([frame])
      // The response is discarded, because its connection is closed.
      for (const socket of [temporarySocket, temporarySocket.peer]) {
        socket.isBlackholed = true
        socket.on('error', () => {})
        environment.timeline.setTimeout(100, () => socket.destroy())
      }
    })
  }

  #deliver(frames: Frame[]) {
    if (frames.length === 0) return
    const { environment, observers } = this.#network
    const observer = observers.get(this.port)
    this.#receive(() => {
      if (!this.readable || this.writableEnded) return
      const arriving = frames.filter(({ message }) => !message || !observer || observer.onArrival(message))
      const bytes = Buffer.concat(arriving.map((frame) => frame.bytes))
      const splitIndex = environment.shouldInject('bytes split')
        ? environment.rng.nextInteger(0, bytes.length)
        : bytes.length
      for (const part of [bytes.subarray(0, splitIndex), bytes.subarray(splitIndex)])
        if (part.length > 0) this.push(part)
    })
  }

  #reset() {
    this.#receive(() => this.destroy(new Error('ECONNRESET')))
  }

  /** Each timer dequeues the oldest event, so latency varies and order is preserved. */
  #receive(handleEvent: () => void) {
    this.#receiveQueue.push(handleEvent)
    this.instance.setTimeout(this.#network.environment.rng.nextLogUniform(4), () =>
      this.#receiveQueue.shift()(),
    )
  }
}

/** Every write contains only complete frames. */
function splitFrames(chunk: Buffer, decodeMessage: (bytes: Buffer) => Message) {
  const frames: Frame[] = []
  for (let start = 0; start < chunk.length;) {
    const bytes = chunk.subarray(start, start + 2 + chunk.readUInt16BE(start))
    const isGarbage = bytes[2] === 0xff
    frames.push({ bytes, message: isGarbage ? undefined : decodeMessage(bytes.subarray(2)) })
    start += bytes.length
  }
  return frames
}
