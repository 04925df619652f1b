import { hashName } from '../../store/name-hash.ts'

const counterCount = 2 ** 18

const getIndex = (key: string): number => hashName(key) & (counterCount - 1)

/** A multiset of keys, with false positives. A Map would intern each key, and so fill the old generation. */
export class CountingKeyFilter {
  readonly #counts = new Uint32Array(counterCount)

  addKey(key: string, change: 1 | -1): void {
    const index = getIndex(key)
    this.#counts[index] = (this.#counts[index] as number) + change
  }

  mayHaveKey(key: string): boolean {
    return this.#counts[getIndex(key)] !== 0
  }
}
