import currencyCodes from 'currency-codes'

export interface Currency {
  /** The numeric ISO 4217 code. */
  code: string
  alpha: string
  exponent: number
}

/** ISO 4217's "no currency", for a request that names none. */
export const noCurrency = '999'

/** An ISO 8583 amount has twelve digits, which a number holds exactly. */
const maxAmountDigitCount = 12
export const maxAmountMinor = 10 ** maxAmountDigitCount - 1

// ISO 4217 also numbers metals, funds and "no currency", none of which has a minor unit.
const isSpendable = (code: string): boolean => !/^(95[5-9]|96[0-5]|994|999)$/.test(code)

const currencies = new Map<string, Currency>(
  [...currencyCodes.data, { code: 'XCG', number: '532', digits: 2 }]
    .filter(({ number }) => isSpendable(number))
    .flatMap(({ code: alpha, number: code, digits: exponent }) => {
      const currency = { code, alpha, exponent }
      return [[code, currency] as const, [alpha, currency] as const]
    }),
)

export function findCurrency(numericOrAlpha: string): Currency | undefined {
  return currencies.get(numericOrAlpha) ?? currencies.get(numericOrAlpha.toUpperCase())
}

export type AmountProblem = 'not_decimal' | 'too_many_decimals' | 'too_large'

/** Parses a decimal string into minor units, never through a float. */
export function parseAmount(text: string, exponent: number): number | AmountProblem {
  const match = /^(\d+)(?:\.(\d+))?$/.exec(text)
  if (match === null) return 'not_decimal'
  const [, whole = '', fraction = ''] = match
  if (fraction.length > exponent) return 'too_many_decimals'
  const amountMinor = Number(whole + fraction.padEnd(exponent, '0'))
  return amountMinor <= maxAmountMinor ? amountMinor : 'too_large'
}

export function formatAmount(amountMinor: number, currencyCode: string): string {
  const exponent = getExponent(currencyCode)
  const digits = String(Math.abs(amountMinor)).padStart(exponent + 1, '0')
  const sign = amountMinor < 0 ? '-' : ''
  return exponent === 0 ? sign + digits : `${sign}${digits.slice(0, -exponent)}.${digits.slice(-exponent)}`
}

/** The alphabetic code, or `currencyCode` itself if ISO 4217 does not list it. */
export const formatCurrency = (currencyCode: string): string =>
  findCurrency(currencyCode)?.alpha ?? currencyCode

export const formatMoney = (amountMinor: number, currencyCode: string): string =>
  `${formatAmount(amountMinor, currencyCode)} ${formatCurrency(currencyCode)}`.trim()

/** A stored operation may be in a currency that ISO 4217 has withdrawn, and must still be shown. */
export function getExponent(currencyCode: string): number {
  return currencies.get(currencyCode)?.exponent ?? 2
}

export function formatAmountField(amountMinor: number): string {
  return String(amountMinor).padStart(maxAmountDigitCount, '0')
}
