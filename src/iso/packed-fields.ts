// An object with numbered keys is slow to stringify and large to keep, so fields are kept as a flat list of
// alternating keys and values. A key is a field number, or a path string such as `48.10`. Numbers up to 128 come
// first, in descending order, which lets V8 size the unpacked object once. Paths keep their order.

/** From this length V8 makes a substring a view, which retains its message and slows JSON.stringify. */
const minSlicedLength = 13

/** `text`, as a string that retains no other. */
export const copyString = (text: string): string =>
  text.length < minSlicedLength ? text : [text[0], text.slice(1)].join('')

const descendingNumbers = Array.from({ length: 127 }, (_, index) => 128 - index)

/** Packs only the fields in `numbers`, which must descend. */
export function packListedFields(
  fields: Record<number, string>,
  numbers: readonly number[],
): (number | string)[] {
  const packed: (number | string)[] = []
  for (let index = 0; index < numbers.length; index++) {
    const number = numbers[index] as number
    const value = fields[number]
    if (value !== undefined) packed.push(number, copyString(value))
  }
  return packed
}

export function packFields(fields: Record<number, string>): (number | string)[] {
  const packed = packListedFields(fields, descendingNumbers)
  // Object.entries allocates a string per key, so it runs only if the loop missed a key.
  if (Object.values(fields).length * 2 === packed.length) return packed
  for (const [key, value] of Object.entries(fields)) {
    if (value === undefined) continue
    if (key.includes('.')) packed.push(key, value)
    else if (Number(key) > 128) packed.push(Number(key), copyString(value))
  }
  return packed
}

export function unpackFields(packed: readonly (number | string)[]): Record<string, string> {
  const fields: Record<string, string> = {}
  for (let index = 0; index < packed.length; index += 2) {
    fields[packed[index] as number | string] = packed[index + 1] as string
  }
  return fields
}
