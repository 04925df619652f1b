import type { Fields } from './message.ts'
import { getMessageClass, isAdviceMti, isPaymentMti } from './mti.ts'

/**
 * The values of a request that mean the same in every edition: the domain's `RequestAttributes`, which this layer
 * cannot import. Only an acquirer repeats an advice. A merchant's request that a profile sends as one is reversed like
 * any other.
 */
export function readRequestAttributes(mti: string, fields: Fields, isFromAcquirer: boolean) {
  return {
    isAdvice: isFromAcquirer && isAdviceMti(mti) && isPaymentMti(mti),
    isAuthorizationOnly: getMessageClass(mti) === 'authorization',
    processingCode: fields[3],
    approvalCode: fields[38],
    terminalId: fields[41],
    merchantId: fields[42],
  }
}
