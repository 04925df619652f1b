import type { Duplex } from 'node:stream'
import type { Message } from '../iso/message.ts'
import type { Address, Network, TlsOptions } from '../runtime/network.ts'
import { ConnectionAcceptor } from './connection-acceptor.ts'
import { ConnectionDialer } from './connection-dialer.ts'
import type { ConnectionSource, ConnectionSourceOptions } from './connection-source.ts'
import { HostConnection, type HostConnectionOptions } from './host-connection.ts'

export interface PoolOptions extends HostConnectionOptions {
  network: Network
}

const stopGraceMs = 1000

/** The open connections of one link, whichever side initiated them. */
export class ConnectionPool {
  /** The connections that accept requests: those signed on at the most preferred address. */
  activeConnections: HostConnection[] = []
  readonly #options: PoolOptions
  readonly #source: ConnectionSource
  readonly #acceptor: ConnectionAcceptor | undefined
  readonly #connections = new Set<HostConnection>()
  #nextIndex = 0
  #resumeCount = 0

  constructor(options: PoolOptions) {
    const { listen } = options.settings
    const sourceOptions: ConnectionSourceOptions = {
      ...options,
      addConnection: (socket, peer, addressIndex) => this.#addConnection(socket, peer, addressIndex),
    }
    this.#options = options
    this.#acceptor = listen && new ConnectionAcceptor(listen, sourceOptions)
    this.#source = this.#acceptor ?? new ConnectionDialer(sourceOptions)
  }

  get isUp(): boolean {
    return this.activeConnections.length > 0
  }

  get signedOnCount(): number {
    return this.#listReadyConnections().length
  }

  get activeAddress(): string | undefined {
    const [connection] = this.activeConnections
    return connection && this.#source.formatAddress(connection.addressIndex)
  }

  /** Undefined unless the host initiates the connections. */
  get listenAddress(): string | undefined {
    return this.#acceptor?.formatAddress()
  }

  start(): void {
    this.#source.start()
  }

  async listen(): Promise<Address | undefined> {
    return this.#acceptor?.listen()
  }

  updateTls(tls: TlsOptions | undefined): void {
    this.#acceptor?.updateTls(tls)
  }

  async stop(signsOff: boolean): Promise<void> {
    const sourceStopped = this.#source.stop()
    const connections = [...this.#connections]
    for (const connection of connections) connection.drain(signsOff)
    const graceTimer = this.#options.clock.setTimeout(stopGraceMs, () => {
      for (const connection of connections) connection.signOff()
    })
    await Promise.all([sourceStopped, ...connections.map(({ framed }) => framed.closed)])
    graceTimer.cancel()
  }

  /** Round-robin over the active connections, skipping those with write backpressure. */
  selectConnection(): HostConnection | undefined {
    for (let remainingCount = this.activeConnections.length; remainingCount > 0; remainingCount--) {
      this.#nextIndex = (this.#nextIndex + 1) % this.activeConnections.length
      const connection = this.activeConnections[this.#nextIndex]
      if (connection && !connection.framed.hasBackpressure) return connection
    }
    return undefined
  }

  /** Returns whether a connection was waiting for `response`, which arrived on `receiver`. */
  routeNetworkResponse(response: Message, receiver: HostConnection): boolean {
    return (
      receiver.acceptNetworkResponse(response) ||
      this.#connections.values().some((other) => other.acceptNetworkResponse(response))
    )
  }

  /** Starts with a different connection on each call, so that a flood on one does not starve the others. */
  resumeReading(): void {
    const connections = [...this.#connections]
    const firstIndex = this.#resumeCount++ % connections.length
    for (const connection of [...connections.slice(firstIndex), ...connections.slice(0, firstIndex)])
      connection.channel.readAvailable()
  }

  #addConnection(socket: Duplex, peer: string, addressIndex: number): HostConnection {
    const connection = new HostConnection(socket, addressIndex, {
      ...this.#options,
      onError: (event, reason) => this.#options.onError(event, `${peer}: ${reason}`),
      onStateChange: (changed) => this.#onStateChange(changed),
    })
    this.#connections.add(connection)
    connection.start()
    return connection
  }

  #onStateChange(connection: HostConnection): void {
    if (connection.state === 'closed') this.#connections.delete(connection)
    const ready = this.#listReadyConnections()
    const bestAddressIndex = Math.min(...ready.map(({ addressIndex }) => addressIndex))
    this.activeConnections = ready.filter(({ addressIndex }) => addressIndex === bestAddressIndex)
    this.#options.onStateChange(connection)
  }

  #listReadyConnections(): HostConnection[] {
    return [...this.#connections].filter(({ state }) => state === 'ready')
  }
}
