import { type Card, containsPan } from '../domain/card.ts'
import type { RequestError } from '../domain/errors.ts'
import type { MessageId, Operation } from '../domain/operation.ts'
import type { Keyring } from '../security/keyring.ts'
import type { AdmissionController } from './admission/admission-controller.ts'
import type { Command, RequestContext, Submission } from './command.ts'
import type { OperationInput } from './create-operation.ts'
import type { Issuer, PreparedRequest } from './issuer.ts'
import type { IssuerRegistry } from './issuer-registry.ts'
import type { ChangeSet } from './operation-repository.ts'
import type { ReversalPermit } from './reversals/reversal-processor.ts'
import type { SequenceAllocator } from './sequence-allocator.ts'

/** A reserved idempotency key, with the validated request to send once the reservation is durable. */
export interface Reservation extends Submission {
  readonly pending?: { readonly issuer: Issuer; readonly request: PreparedRequest }
}

export type ReservationChange = ChangeSet<Reservation> | { readonly unchanged: Reservation | RequestError }

export interface ReservationServices {
  readonly admission: AdmissionController
  readonly keyring: Keyring
  readonly sequence: SequenceAllocator
  readonly issuers: IssuerRegistry
}

/** A command with its token's card, the error to return, or the exception to throw. */
export type TokenResolution = Command | RequestError | Error

export interface ReservationRequest extends OperationInput {
  readonly tokenResolution: TokenResolution | undefined
  /** For the first message of a requested reversal; undefined if the link is down or at `reversalConcurrency`. */
  readonly permit: ReversalPermit | undefined
  /** From `encryptOriginalCard`. */
  readonly encryptedCard: string | undefined
  /** When the request began to wait for the store, on the monotonic clock. */
  readonly queuedAtMs: number
  /** How far the wall clock has recently stepped forward. */
  readonly clockStepMs: number
  /** Kept between runs of the transaction, since each allocation for a STAN takes a later second. */
  readonly allocated: { messageId?: MessageId; atSecond?: number }
}

/**
 * The ciphertext for a new original with `seq`. Outside the transaction, a batch's cards are encrypted one after
 * another, which takes half as long.
 */
export const encryptOriginalCard = (
  keyring: Keyring,
  { card, target }: Command,
  seq: number,
): string | undefined =>
  card !== undefined && target === undefined ? keyring.encryptCard(seq, card) : undefined

/** A caller's key is stored in clear. The socket's keys are derived, and contain no PAN. */
export const hasPanInKey = ({ channel, key }: RequestContext, card: Card | undefined): boolean =>
  channel !== 'socket' && card !== undefined && containsPan(key, card.pan)

export const toNewReservation = (operation: Operation): Reservation => ({ operation, isReplay: false })
