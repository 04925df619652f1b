// An MTI's four digits are its edition, class, function and origin.

export type MessageClass =
  | 'authorization'
  | 'financial'
  | 'fileAction'
  | 'reversal'
  | 'reconciliation'
  | 'administrative'
  | 'feeCollection'
  | 'networkManagement'

const messageClasses: readonly (MessageClass | undefined)[] = [
  undefined,
  'authorization',
  'financial',
  'fileAction',
  'reversal',
  'reconciliation',
  'administrative',
  'feeCollection',
  'networkManagement',
]

/** Undefined for a reserved class. */
export const getMessageClass = (mti: string): MessageClass | undefined => messageClasses[getDigit(mti, 1)]

export const isAdviceMti = (mti: string): boolean => mti[2] === '2'

/** Whether `mti` is of a class that authorizes or posts an amount. */
export const isPaymentMti = (mti: string): boolean => mti[1] === '1' || mti[1] === '2'

/** The MTI of the response to a request or an advice, or a repeat of either: 0101 gives 0110. */
export function responseMti(mti: string): string {
  return `${mti.slice(0, 2)}${getDigit(mti, 2) | 1}${getDigit(mti, 3) & ~1}`
}

export const isResponse = (mti: string): boolean => getDigit(mti, 2) % 2 === 1
export const isRepeat = (mti: string): boolean => getDigit(mti, 3) % 2 === 1
export const withoutRepeat = (mti: string): string => `${mti.slice(0, 3)}${getDigit(mti, 3) & ~1}`
export const asRepeat = (mti: string): string => `${mti.slice(0, 3)}${getDigit(mti, 3) | 1}`

const getDigit = (mti: string, index: number): number => mti.charCodeAt(index) - 0x30
