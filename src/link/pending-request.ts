import type { Message } from '../iso/message.ts'
import type { Timer } from '../runtime/clock.ts'
import type { TruncatedCard } from './card-failures.ts'
import type { HostConnection } from './host-connection.ts'
import type { ProtectionFailure } from './link-security.ts'

export type LinkOutage = 'down' | 'circuit_open'

/** `notWritten` is certain: no byte was passed to a socket, and none will be. */
export type SendOutcome =
  /** `bytes` is `response` as received, from the MTI on, for MAC verification. */
  | { kind: 'answered'; response: Message; bytes: Buffer }
  | {
      kind: 'notWritten'
      reason: LinkOutage | ProtectionFailure | 'saturated' | 'deadline' | 'stan_in_flight'
    }
  | { kind: 'unknown'; reason: 'timeout' | 'disconnected' }

export interface EncodedRequest {
  message: Message
  bytes: Buffer
}

export interface SendOptions {
  /** On the clock's `monotonicMs`. */
  deadlineAtMs: number
  /** Absent for a reversal or an inquiry, which ignores the circuit and is written first. */
  paymentCard?: TruncatedCard | undefined
  /** Called just before the write. If it returns true, the outcome is `notWritten` with the reason `deadline`. */
  isCancelled?: (() => boolean) | undefined
}

/** A request, from `send` to its outcome. */
export interface PendingRequest extends SendOptions {
  encoded: EncodedRequest
  sentAtMs: number
  resolve(outcome: SendOutcome): void
  timer: Timer
  /** Set before the first byte is written. This alone distinguishes `unknown` from `notWritten`. */
  connection: HostConnection | undefined
  /** `CircuitBreaker.responseCount` when the request was written. */
  responseCountAtWrite: number
}
