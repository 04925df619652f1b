import type { Duplex } from 'node:stream'
import type { Message } from '../iso/message.ts'
import type { FramedConnection } from '../iso/transport/framed-connection.ts'
import type { NetworkRequestType } from '../profiles/host-profile.ts'
import { HostChannel, type HostChannelDependencies } from './host-channel.ts'
import { NetworkRequester, type NetworkRequesterDependencies } from './network-requester.ts'

export interface HostConnectionOptions extends NetworkRequesterDependencies, HostChannelDependencies {
  /** `response` may belong to a request that was written to another connection. */
  onResponse(response: Message, bytes: Buffer, connection: HostConnection): void
  onStateChange(connection: HostConnection): void
}

/** Only a `ready` connection accepts new requests. */
type ConnectionState = 'signingOn' | 'ready' | 'signedOffByHost' | 'draining' | 'signingOff' | 'closed'

const signOffTimeoutMs = 1000
const settingsToCheck = 'check `dialect`, `framing` and `tls`'

/** The state of one connection to the host, from its sign-on to its close. */
export class HostConnection {
  readonly channel: HostChannel
  readonly framed: FramedConnection
  /** The index of its address in `settings.addresses`; 0 if the host connected. */
  readonly addressIndex: number
  /** Resolves to true when the connection first becomes `ready`, or to false if it closes before. */
  readonly signOnResult: Promise<boolean>
  readonly #options: HostConnectionOptions
  #signsOff = true
  readonly #requester: NetworkRequester
  readonly #signOnResult = Promise.withResolvers<boolean>()
  #state: ConnectionState = 'signingOn'
  #inFlightCount = 0
  #lastResponseAtMs = Number.NEGATIVE_INFINITY
  /** Requests that were written after the last response, and timed out. */
  #timeoutCount = 0

  constructor(socket: Duplex, addressIndex: number, options: HostConnectionOptions) {
    this.addressIndex = addressIndex
    this.signOnResult = this.#signOnResult.promise
    this.#options = options
    this.channel = new HostChannel(socket, {
      ...options,
      onResponse: (response, bytes) => {
        this.#recordResponse()
        options.onResponse(response, bytes, this)
      },
      onHostSignOn: () => this.#onHostSignOn(),
      onHostSignOff: () => this.#onHostSignOff(),
      onUndecodable: (explanation) => {
        this.#requester.lastProtocolError = explanation
      },
      onEnd: (reason) => this.#onEnd(reason),
    })
    this.framed = this.channel.framed
    this.#requester = new NetworkRequester({
      ...options,
      sendMessage: this.channel.sendMessage,
      onTimeout: (type, startedAtMs) => this.#onNetworkTimeout(type, startedAtMs),
      onEchoSkipped: () => this.#onEchoDone(),
      onFailure: (reason) => this.close(reason),
    })
  }

  get state(): ConnectionState {
    return this.#state
  }

  start(): void {
    const { signOn, echoTimeoutMs } = this.#options.settings
    if (signOn === 'host') this.#requester.setTimer(echoTimeoutMs, () => this.#onHostSignOnOverdue())
    else this.#requester.sendRequest(signOn ? 'signOn' : 'echo')
  }

  writeRequest(bytes: Buffer): void {
    this.#inFlightCount++
    this.framed.write(bytes)
  }

  /** Call when a request passed to `writeRequest` has its outcome. */
  releaseRequest(): void {
    if (--this.#inFlightCount === 0 && this.#state === 'draining') this.signOff()
  }

  sendEcho(): void {
    if (this.#state === 'ready' && !this.#requester.isPending) this.#requester.sendRequest('echo')
  }

  /** Tests the connection with an echo. If none is allowed, repeated timeouts are the only sign that it is dead. */
  recordTimeout(sentAtMs: number): void {
    const { clock, settings, echoLimiter, onError } = this.#options
    if (sentAtMs >= this.#lastResponseAtMs) this.#timeoutCount++
    if (this.#state !== 'ready' || this.#requester.isPending) return
    if (clock.monotonicMs() >= echoLimiter.nextEchoAtMs) this.sendEcho()
    else if (this.#timeoutCount >= settings.circuitDeadlines) {
      onError('issuer connection lost', `no response to ${this.#timeoutCount} consecutive requests`)
      this.drain()
    }
  }

  /** Returns whether `response` belongs to this connection's pending network management request. */
  acceptNetworkResponse(response: Message): boolean {
    const type = this.#requester.acceptResponse(response)
    if (type === undefined) return false
    // `response` may have arrived on another connection.
    this.#recordResponse()
    if (type === 'signOff') this.close()
    else if (type === 'echo') this.#onEchoDone()
    else {
      const { isAccepted, code } = this.#options.settings.networkManagement.parseResponse(response)
      if (isAccepted) this.#setReady()
      else
        this.close(
          `the host refused the sign-on with response code ${code ?? 'missing'}; check \`networkCodes\` and \`signOn\``,
        )
    }
    return true
  }

  /** Accepts no more requests, and signs off once those in flight have their outcome. */
  drain(signsOff = true): void {
    this.#signsOff = signsOff
    if (this.#state === 'signingOn' || this.#state === 'signedOffByHost') this.close()
    if (this.#state !== 'ready') return
    this.#requester.cancelRequest()
    this.#setState('draining')
    if (this.#inFlightCount === 0) this.signOff()
  }

  /** Signs off, without waiting for the requests in flight. */
  signOff(): void {
    if (this.#state !== 'draining') return
    this.#setState('signingOff')
    if (this.#options.settings.signOn !== true || !this.#signsOff) {
      this.close()
      return
    }
    this.#requester.sendRequest('signOff')
    this.#requester.setTimer(signOffTimeoutMs, () => this.close())
  }

  /** Never flushes: a buffered request is about to become indeterminate, and must not be sent later. */
  close(reason?: string): void {
    if (this.#state === 'closed') return
    if (reason) this.#options.onError('issuer connection lost', reason)
    this.#requester.cancelRequest()
    this.#setState('closed')
    this.framed.destroy()
  }

  #onEnd(reason = 'the host closed the connection'): void {
    if (this.#state === 'signingOff') this.close()
    else if (this.#state !== 'signingOn') this.close(reason)
    else this.close(`${reason}, before any response; ${this.#requester.lastProtocolError ?? settingsToCheck}`)
  }

  #setState(state: ConnectionState): void {
    this.#state = state
    this.#signOnResult.resolve(state === 'ready')
    this.#options.onStateChange(this)
  }

  #setReady(): void {
    this.#scheduleIdleEcho()
    this.#setState('ready')
  }

  #recordResponse(): void {
    this.#lastResponseAtMs = this.#options.clock.monotonicMs()
    this.#timeoutCount = 0
  }

  #onHostSignOn(): void {
    const { signOn, listen } = this.#options.settings
    // A host that initiated the connection may sign on first, and ignore the gateway's sign-on.
    const isFirstSignOn = this.#state === 'signingOn' && (signOn === 'host' || listen !== undefined)
    if (!isFirstSignOn && this.#state !== 'signedOffByHost') return
    this.#requester.cancelRequest()
    this.#recordResponse()
    this.#setReady()
  }

  #onHostSignOff(): void {
    if (this.#state !== 'ready') return
    const { signOn, echoMs } = this.#options.settings
    this.#options.onError('issuer connection idle', 'the host signed off')
    if (signOn === true) {
      this.#requester.cancelRequest()
      this.#requester.setTimer(echoMs, () => this.#requester.sendRequest('signOn'))
    }
    this.#setState('signedOffByHost')
  }

  /** The host may sign on at any time, so the connection stays open unless there is another address to try. */
  #onHostSignOnOverdue(): void {
    const { settings, onError } = this.#options
    const cause = this.#requester.lastProtocolError ?? 'check `signOn` and `networkCodes`'
    const reason = `no sign-on from the host in ${settings.echoTimeoutMs} ms; ${cause}`
    if (settings.addresses.length > 1) this.close(reason)
    else onError('issuer connection idle', reason)
  }

  /** The echo had a response, or was skipped. */
  #onEchoDone(): void {
    if (this.#state === 'signingOn') this.#setReady()
    else this.#scheduleIdleEcho()
  }

  #scheduleIdleEcho(): void {
    const { clock, settings, echoLimiter } = this.#options
    if (!settings.echo) return
    const delayMs =
      Math.max(this.#lastResponseAtMs + settings.echoMs, echoLimiter.nextEchoAtMs) - clock.monotonicMs()
    if (delayMs > 0) this.#requester.setTimer(delayMs, () => this.#scheduleIdleEcho())
    else this.#requester.sendRequest('echo')
  }

  #onNetworkTimeout(type: NetworkRequestType, startedAtMs: number): void {
    // The echo may be queued behind a backlog that the host is still processing, which closing would make indeterminate.
    if (this.#state === 'ready' && this.#inFlightCount > 0 && this.#lastResponseAtMs > startedAtMs) {
      this.#requester.sendRequest('echo')
      return
    }
    const reason = `no response to the ${type === 'signOn' ? 'sign-on' : 'echo'} in ${this.#options.settings.echoTimeoutMs} ms`
    const advice = this.#state === 'signingOn' ? settingsToCheck : undefined
    const cause = this.#requester.lastProtocolError ?? this.framed.partialFrameDescription ?? advice
    this.close(cause ? `${reason}; ${cause}` : reason)
  }
}
