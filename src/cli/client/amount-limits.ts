import type { ClientSettings } from '../../domain/client.ts'
import { type Currency, findCurrency, formatCurrency, parseAmount } from '../../domain/money.ts'

export type AmountLimits = Pick<ClientSettings, 'maxAmount' | 'maxAmountByCurrency'>

const syntaxHint =
  'give CURRENCY=AMOUNT pairs, each amount a decimal with a point, as in USD=500.00,CLP=450000'

/**
 * Parses the value of `--max-amount`. Only the first item may omit its currency, so that a thousands separator, as
 * in "USD=1,000", is rejected rather than read as two limits.
 */
export function parseAmountLimits(text: string): AmountLimits {
  const maxAmountByCurrency: Record<string, string> = {}
  let maxAmount: string | null = null
  if (text.trim().toLowerCase() === 'none') return { maxAmount, maxAmountByCurrency }
  for (const [index, item] of text.split(/[,;]/).entries()) {
    const [, currencyName, amount] = /^(?:(\w+) *[=:] *)?(\d{1,12}(?:\.\d{1,4})?)$/.exec(item.trim()) ?? []
    if (amount === undefined || (currencyName === undefined && index > 0))
      throw new Error(`--max-amount: cannot read "${text}"; ${syntaxHint}`)
    if (currencyName === undefined) {
      maxAmount = amount
      continue
    }
    const { code, alpha, exponent } = requireCurrency('--max-amount', currencyName)
    if (code in maxAmountByCurrency) throw new Error(`--max-amount: ${alpha} has more than one limit`)
    if (typeof parseAmount(amount, exponent) !== 'number') {
      throw new Error(
        `--max-amount: ${amount} is not an amount in ${alpha}, which has ${exponent} decimals and at most 12 digits`,
      )
    }
    maxAmountByCurrency[code] = amount
  }
  return { maxAmount, maxAmountByCurrency }
}

/** The inverse of `parseAmountLimits`. Empty if there is no limit. */
export function formatAmountLimits({ maxAmount, maxAmountByCurrency = {} }: AmountLimits): string {
  const pairs = Object.entries(maxAmountByCurrency).map(
    ([code, amount]) => `${formatCurrency(code)}=${amount}`,
  )
  return (maxAmount === null ? pairs : [maxAmount, ...pairs]).join(',')
}

export function requireCurrency(optionName: string, currencyName: string): Currency {
  const currency = findCurrency(currencyName)
  if (currency !== undefined) return currency
  throw new Error(`${optionName}: "${currencyName}" is no ISO 4217 code, such as USD or 840`)
}
