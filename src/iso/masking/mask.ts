import { decodeText } from '../codec/read-value.ts'
import { listPathEntries, type PathEntry } from '../composite/read-paths.ts'
import type { PathValues } from '../composite/types.ts'
import type { Dialect } from '../dialect/dialect.ts'
import { type Fields, panOf } from '../message.ts'
import { fieldPolicies } from './sensitive-fields.ts'

/** Replaces a whole value without revealing its length. */
export const maskedValue = '****'

export interface TruncatedPan {
  readonly bin: string
  readonly last4: string
}

const maxBinLength = 6
const minHiddenDigitCount = 4

/**
 * The only digits of `pan` that any output may show, so that combining outputs reveals no more. The first six and
 * last four are the PCI SSC's baseline (FAQ 1091); a PAN under 14 digits has a shorter `bin`.
 * Both are empty if `pan` is not 12 to 19 digits.
 */
export function truncatePan(pan: string): TruncatedPan {
  if (!/^\d{12,19}$/.test(pan)) return { bin: '', last4: '' }
  const binLength = Math.min(maxBinLength, pan.length - 4 - minHiddenDigitCount)
  return { bin: pan.slice(0, binLength), last4: pan.slice(-4) }
}

/** Replaces each digit that `truncatePan` removes with an asterisk. */
export function maskPan(pan: string): string {
  const { bin, last4 } = truncatePan(pan)
  return last4 === '' ? maskedValue : bin.padEnd(pan.length - 4, '*') + last4
}

/** For logs and the store: masks every value that is not on the dialect's allow-list. Subfields have path keys. */
export function maskFields(dialect: Dialect, fields: Fields | PathValues): PathValues {
  return maskValues(dialect, fields, ({ node }) => node?.isStored === true)
}

/**
 * For display: private fields and declared subfields also remain readable, unless they contain a PAN.
 * Undeclared subfields, and composites that cannot be expanded, are masked.
 */
export function maskCardData(dialect: Dialect, fields: Fields | PathValues): PathValues {
  const pan = panOf(fields)
  const { sensitiveFields } = fieldPolicies[dialect.edition]
  return maskValues(dialect, fields, ({ path, node, value }) => {
    if (node?.isStored) return true
    const isUndefinedCardData =
      !node && (path.includes('.') || sensitiveFields.has(Number(path)) || Number(path) === dialect.cvvField)
    if (isUndefinedCardData || (node && (node.isSensitive || node.composite || node.key === undefined)))
      return false
    const bytes = node?.field.type === 'b' ? Buffer.from(value, 'hex') : undefined
    const texts = bytes ? [bytes.toString('latin1'), decodeText(dialect.codePage, bytes)] : []
    return ![value, ...texts].some((text) => containsPan(text, pan))
  })
}

export type FieldMasker = (fields: Fields) => Fields

/** Masks the card data of `dialect`, and every value that is at, inside or around one of `maskedPaths`. */
export function createFieldMasker(dialect: Dialect, maskedPaths: readonly string[] = []): FieldMasker {
  const isWithin = (path: string, parentPath: string): boolean => `${path}.`.startsWith(`${parentPath}.`)
  return (fields) => {
    const values = maskCardData(dialect, fields)
    for (const path of Object.keys(values)) {
      if (maskedPaths.some((masked) => isWithin(path, masked) || isWithin(masked, path)))
        values[path] = maskedValue
    }
    return values
  }
}

function maskValues(
  dialect: Dialect,
  fields: Fields | PathValues,
  isReadable: (entry: PathEntry) => boolean,
): PathValues {
  const maskedValues: PathValues = {}
  for (const entry of listPathEntries(dialect, fields)) {
    const { path, value } = entry
    maskedValues[path] = path === '2' ? maskPan(value) : isReadable(entry) ? value : maskedValue
  }
  return maskedValues
}

/** The message's own PAN, or a run of digits that could be another card's. */
function containsPan(value: string, pan: string | undefined): boolean {
  return (pan !== undefined && value.includes(pan)) || /(?<!\d)[2-689]\d{12,18}(?!\d)/.test(value)
}
