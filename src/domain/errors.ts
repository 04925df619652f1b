import type { Operation, State } from './operation.ts'

/** The follow-up rule that a request breaks. */
type RuleViolation =
  | 'ambiguous_original'
  | 'incompatible_transaction_type'
  | 'unlinked_refund_not_allowed'
  | 'card_erased'
  | 'not_capturable'
  | 'not_refundable'
  | 'already_captured'
  | 'refunds_exceed_capture'
  | 'reversal_pending'
  | 'amendment_pending'
  | 'request_in_flight'
  | 'reversal_of_reversal'
  | 'reversal_of_decline'
  | 'has_active_capture'
  | 'has_active_refunds'
  | 'has_active_amendment'
  | 'has_partial_reversal'
  | 'not_incrementable'
  | 'not_partially_reversible'
  | 'increment_pending'
  | 'hold_expired'

export type FieldProblem =
  | 'missing_pan'
  | 'pan_length'
  | 'pan_differs_from_track'
  | 'missing_amount'
  | 'amount_format'
  | 'zero_amount'
  | 'missing_stan'
  | 'foreign_merchant_id'

export type UnsupportedFeature = 'mti' | 'mac' | 'network_request'

/** A payment's value, by its placeholder's name, that the issuer's profile does not map or cannot encode. */
export interface PaymentValueProblem {
  readonly name: string
  readonly encodeProblem?: string
}

/** Why a request was rejected: nothing was sent, and its idempotency key is still unused. Each adapter words it. */
export type RequestError =
  | { readonly error: RuleViolation }
  | {
      readonly error:
        | 'client_suspended'
        | 'store_unavailable'
        | 'overloaded'
        | 'not_found'
        | 'original_not_found'
        | 'pan_in_key'
        | 'expiry_in_past'
        | 'unmapped_partial_reversal'
        | 'unmapped_non_final_capture'
    }
  | { readonly error: 'token_not_found' | 'token_key_reused' }
  | { readonly error: 'pan_in_reference'; readonly text: 'reference' | 'rateReference' }
  | { readonly error: 'values_not_carried'; readonly problems: readonly PaymentValueProblem[] }
  | { readonly error: 'key_reused'; readonly operationId: string }
  | { readonly error: 'advice_deferred'; readonly precedingId: string }
  | { readonly error: 'amount_exceeded'; readonly availableMinor: number; readonly currency: string }
  | { readonly error: 'state_not_capturable' | 'state_not_amendable'; readonly state: State }
  | { readonly error: 'group_full'; readonly maxGroupSize: number }
  | {
      readonly error: 'unsupported'
      readonly feature: UnsupportedFeature
      readonly field?: number | undefined
    }
  | { readonly error: 'invalid_field'; readonly problem: FieldProblem; readonly field: number }
  | { readonly error: 'unencodable'; readonly field: string | undefined; readonly message: string }

export const createAmountError = (availableMinor: number, { currency }: Operation): RequestError => ({
  error: 'amount_exceeded',
  availableMinor: Math.max(0, availableMinor),
  currency,
})

export function isRequestError(value: unknown): value is RequestError {
  return typeof value === 'object' && value !== null && 'error' in value
}

/** A programming error. Its message names only states, ids and counts, so it may be logged. */
export class InvariantError extends Error {
  readonly isSafeToLog = true
}
