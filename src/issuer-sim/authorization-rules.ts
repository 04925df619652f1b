import type { Message } from '../iso/message.ts'
import { isRepeat } from '../iso/mti.ts'
import { parseOriginalReference } from './editions.ts'
import { isAdvice } from './matching.ts'
import {
  isAmendment,
  type Operation,
  type OperationLedger,
  type RequestAttributes,
} from './operation-ledger.ts'
import { isAdviceApprovalCode } from './response-codes.ts'

/** The 1987 response code for `request`. `previous` is its previous transmission. */
export function selectResponseCode(
  ledger: OperationLedger,
  request: Message,
  { kind, originalId, card, currency, fundsMinor, requestedMinor }: RequestAttributes,
  previous: Operation | undefined,
): string {
  const { balanceMinor } = ledger.accounts.getOrOpenAccount(card, currency, fundsMinor)
  // An advice reports a completed transaction, so it cannot be declined.
  if (isAdvice(request.mti) || kind === 'balance') return '00'
  // DE25 51 asks for a verification only, to which hosts respond "no reason to decline".
  if (kind === 'verification') return request.fields[25] === '51' ? '85' : '00'
  if (kind === 'purchase' || kind === 'preauthorization' || kind === 'other') {
    return requestedMinor > balanceMinor ? '51' : '00'
  }
  const original = originalId === undefined ? undefined : ledger.operations[originalId]
  if (original === undefined)
    return kind === 'refund' && parseOriginalReference(request) === undefined ? '00' : '25'
  if (kind === 'increment') {
    if (original.currentMinor === 0 || original.activeCaptureCount > 0) return '12'
    return requestedMinor > balanceMinor ? '51' : '00'
  }
  if (!isAmendment(kind)) return original.currentMinor > 0 || original.activeCaptureCount > 0 ? '00' : '12'
  if (previous && previous.chargedMinor > 0) return '00'
  if (original.outstandingMinor === 0) return '12'
  const isDebitAdjustment = kind === 'adjustment' && original.kind !== 'refund'
  const increaseMinor = isDebitAdjustment ? requestedMinor - original.outstandingMinor : 0
  return increaseMinor > Math.max(0, balanceMinor) ? '51' : '00'
}

/** Whether a message that is acknowledged with 00 changes any amount. `previous` is its previous transmission. */
export function shouldPost(
  { mti, fields }: Message,
  { kind, originalId }: RequestAttributes,
  previous: Operation | undefined,
): boolean {
  if (kind === 'balance' || (isAmendment(kind) && originalId === undefined)) return false
  if (!isAdvice(mti)) return true
  // A delayed advice may arrive after its own repeat.
  const isCopy = previous?.wasPosted && (isRepeat(mti) || isRepeat(previous.mti))
  return isAdviceApprovalCode(fields[39] ?? '00') && !isCopy
}
