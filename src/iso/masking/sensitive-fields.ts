import type { Edition } from '../dialect/schema.ts'

const listRange = (first: number, last: number): number[] =>
  Array.from({ length: last - first + 1 }, (_, index) => first + index)

/** Card and account numbers, expiry, tracks, PIN, chip data, keys and MACs: no dialect can store them. */
const sensitiveFields: ReadonlySet<number> = new Set([
  2, 14, 34, 35, 36, 45, 52, 53, 55, 64, 96, 102, 103, 128,
])

/** Amounts, dates, codes, counters and the ids of institutions and merchants: stored unless the dialect sets `stored: false`. */
const nonSensitiveFields: ReadonlySet<number> = new Set([
  ...listRange(3, 13),
  ...listRange(15, 33),
  ...listRange(37, 39),
  ...listRange(41, 43),
  ...listRange(49, 51),
  54,
  ...listRange(66, 95),
  97,
  99,
  100,
])

interface FieldPolicy {
  readonly sensitiveFields: ReadonlySet<number>
  readonly nonSensitiveFields: ReadonlySet<number>
  /** Fields reserved for ISO, national or private use, whose content the standard does not define. */
  readonly privateFields: ReadonlySet<number>
}

const thirdBitmapFields = listRange(129, 192)

export const fieldPolicies: Readonly<Record<Edition, FieldPolicy>> = {
  1987: {
    sensitiveFields,
    nonSensitiveFields,
    privateFields: new Set([46, 47, 48, ...listRange(56, 63), ...listRange(105, 127), ...thirdBitmapFields]),
  },
  // DE13 is the card's effective date, DE72 a file record and DE95 issuer data. DE56 identifies the original.
  1993: {
    sensitiveFields: sensitiveFields.union(new Set([13])),
    nonSensitiveFields: nonSensitiveFields
      .difference(new Set([13, 72, 95]))
      .union(new Set([46, 56, 57, 58, ...listRange(105, 110)])),
    privateFields: new Set([47, 48, ...listRange(59, 63), ...listRange(111, 127), ...thirdBitmapFields]),
  },
}
