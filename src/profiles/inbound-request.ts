import type { Card } from '../domain/card.ts'
import type { FieldProblem, RequestError } from '../domain/errors.ts'
import type { RequestClassification, TransactionType } from '../domain/operation-kinds.ts'
import type { Dialect } from '../iso/dialect/dialect.ts'
import {
  expiryOf,
  type Fields,
  getNonBlankValue,
  hasOriginalData,
  type Message,
  panOf,
  parseOriginalData,
} from '../iso/message.ts'
import { getMessageClass, isAdviceMti, isRepeat, withoutRepeat } from '../iso/mti.ts'
import { isApprovedAdviceCode } from './editions/response-codes.ts'
import { getEdition, translateTo1987 } from './editions/translate.ts'
import type { ReplacementAmount } from './settings.ts'

/** A request, advice or reversal from an acquirer or the raw ISO endpoint, as typed values. */
export interface InboundRequest extends RequestClassification {
  /** As received, for forwarding. */
  readonly message: Message
  /** The listener's; undefined on the raw ISO endpoint, where fields have the issuer's widths. */
  readonly dialect: Dialect | undefined
  /** Set if the listener's `cvvField` took it out of `message`. */
  readonly cvv?: string
  /** In 1987 numbering, without the repeat indicator. */
  readonly mti: string
  readonly isRepeat: boolean
  readonly card: Card | undefined
  readonly amountMinor: number | undefined
  readonly currency: string | undefined
  readonly processingCode: string | undefined
  /** The condition code is present, and is that of an ordinary sale. */
  readonly isNormalPresentment: boolean
  /** The response code with which an advice reports its own decline. */
  readonly adviceDeclineCode: string | undefined
  /** A reversal's own reason code. */
  readonly reasonCode: string | undefined
  /** Set on a partial reversal: what stays of its original, or the total that is released from it. */
  readonly partialAmount: { readonly remainderMinor: number } | { readonly releasedMinor: number } | undefined
  readonly isNonFinalCapture: boolean

  readonly stan: string | undefined
  readonly rrn: string | undefined
  readonly transmissionTime: string | undefined
  /** MMDDhhmmss. */
  readonly localTime: string | undefined
  readonly acquirerId: string | undefined
  readonly terminalId: string | undefined
  readonly merchantId: string | undefined
  readonly originalData: OriginalData | undefined
}

/** The original that a message names. A part that its sender left as zeros is undefined. */
export interface OriginalData {
  readonly mti: string | undefined
  readonly stan: string
  readonly time: string | undefined
  readonly acquirerId: string | undefined
}

/** Purchase, cash withdrawal, purchase with cashback, quasi-cash and cash advance. */
const debitTypes = new Set(['00', '01', '09', '11', '17'])

/** The one classifier of both ISO interfaces. An MTI or a feature that it does not know is an error, never a purchase. */
export function parseInboundRequest(
  message: Message,
  dialect?: Dialect,
  replacementAmount: ReplacementAmount = 'remainder',
): InboundRequest | RequestError {
  const { mti, fields } = getEdition(message.mti) === 1987 ? message : translateTo1987(message)
  const macField = findMacField(fields)
  if (macField !== undefined) return { error: 'unsupported', feature: 'mac', field: macField }
  const messageClass = /^0\d[02][01]$/.test(mti) ? getMessageClass(mti) : undefined
  if (messageClass !== 'authorization' && messageClass !== 'financial' && messageClass !== 'reversal')
    return { error: 'unsupported', feature: 'mti' }
  const pan = panOf(fields)
  const fieldError = validateFields(fields, pan)
  if (fieldError !== undefined) return fieldError
  const is1993 = getEdition(message.mti) === 1993
  const partialAmount =
    messageClass === 'reversal' ? readPartialAmount(message, replacementAmount) : undefined
  if (partialAmount && !Object.values(partialAmount).every(Number.isInteger))
    return { error: 'invalid_field', problem: 'amount_format', field: is1993 ? 4 : 95 }

  const isAdvice = isAdviceMti(mti) && messageClass !== 'reversal'
  const ownCode = isAdvice ? fields[39]?.trim() : undefined
  const originalData = readOriginalData(fields)
  return {
    message,
    dialect,
    mti: withoutRepeat(mti),
    isRepeat: isRepeat(mti),
    messageClass,
    isAdvice,
    transactionType: fields[3] === undefined ? undefined : classifyProcessingCode(fields[3]),
    isPreAuthorized: fields[25] === '06',
    isNormalPresentment: fields[25] === '00',
    hasOriginalData: originalData !== undefined,
    approvalCode: getNonBlankValue(fields[38]),
    card: pan === undefined ? undefined : { pan, expiry: expiryOf(fields) },
    // In a 1993 partial reversal, DE4 is not the amount of its original.
    amountMinor: fields[4] === undefined || (is1993 && partialAmount) ? undefined : Number(fields[4]),
    currency: fields[49],
    processingCode: fields[3],
    adviceDeclineCode: ownCode && !isApprovedAdviceCode(ownCode) ? ownCode : undefined,
    // Only digits fit every host's DE39, and a reversal that cannot be encoded would stay pending indefinitely.
    reasonCode: messageClass === 'reversal' ? fields[39]?.match(/^(?!00)\d{2}$/)?.[0] : undefined,
    partialAmount,
    isNonFinalCapture: is1993 ? message.fields[25] === '1403' : fields[60] === 'PARTIAL',
    stan: fields[11],
    rrn: getNonBlankValue(fields[37])
      ?.trim()
      .replace(/\p{Cc}/gu, '?'),
    transmissionTime: fields[7],
    localTime:
      getNonBlankValue(fields[13]) === undefined || fields[12] === undefined
        ? undefined
        : fields[13] + fields[12],
    acquirerId: fields[32],
    terminalId: fields[41],
    merchantId: fields[42],
    originalData,
  }
}

/** Undefined for a full reversal. An amount that is not twelve digits is NaN. */
function readPartialAmount(
  { mti, fields }: Message,
  meaning: ReplacementAmount,
): InboundRequest['partialAmount'] {
  const parseAmountField = (text = ''): number => (/^\d{12}$/.test(text) ? Number(text) : Number.NaN)
  if (getEdition(mti) === 1993) {
    if (fields[24] !== '401') return undefined
    // DE4 is the amount reversed, and DE30 starts with the amount before it.
    const [releasedMinor, previousMinor] = [parseAmountField(fields[4]), Number(fields[30]?.slice(0, 12))]
    return previousMinor > 0 ? { remainderMinor: previousMinor - releasedMinor } : { releasedMinor }
  }
  // Terminals that reverse in full send zeros in DE95, or repeat DE4.
  const amount = getNonBlankValue(fields[95]?.slice(0, 12))
  if (amount === undefined || (amount === fields[4] && meaning !== 'strict')) return undefined
  const amountMinor = parseAmountField(amount)
  return meaning === 'released' ? { releasedMinor: amountMinor } : { remainderMinor: amountMinor }
}

function classifyProcessingCode(processingCode: string): TransactionType {
  const type = processingCode.slice(0, 2)
  if (debitTypes.has(type)) return 'debit'
  if (type === '02') return 'debitAdjustment'
  if (type === '22') return 'creditAdjustment'
  // Every type from 20 to 29 credits the cardholder, so each is subject to the refund limits.
  if (type.startsWith('2')) return 'credit'
  return type.startsWith('3') ? 'inquiry' : 'other'
}

export const findMacField = (fields: Fields): number | undefined =>
  fields[64] !== undefined ? 64 : fields[128] !== undefined ? 128 : undefined

function readOriginalData(fields: Fields): OriginalData | undefined {
  if (!hasOriginalData(fields)) return undefined
  const { mti, stan, transmissionTime, acquirerId } = parseOriginalData(fields[90] ?? '')
  return {
    mti: getNonBlankValue(mti) && withoutRepeat(mti),
    stan,
    time: getNonBlankValue(transmissionTime),
    acquirerId: getNonBlankValue(acquirerId),
  }
}

function validateFields(fields: Fields, pan: string | undefined): RequestError | undefined {
  if (pan !== undefined && !/^\d{12,19}$/.test(pan)) return createFieldError('pan_length')
  const hasTrack = fields[35] !== undefined || fields[45] !== undefined
  if (hasTrack && (panOf({ ...fields, 2: '' }) ?? pan) !== pan)
    return createFieldError('pan_differs_from_track')
  return fields[4] === undefined || /^\d{12}$/.test(fields[4]) ? undefined : createFieldError('amount_format')
}

const fieldsByProblem: Record<FieldProblem, number> = {
  missing_pan: 2,
  pan_length: 2,
  pan_differs_from_track: 2,
  missing_amount: 4,
  amount_format: 4,
  zero_amount: 4,
  missing_stan: 11,
  foreign_merchant_id: 42,
}

export const createFieldError = (problem: FieldProblem): RequestError => ({
  error: 'invalid_field',
  problem,
  field: fieldsByProblem[problem],
})
