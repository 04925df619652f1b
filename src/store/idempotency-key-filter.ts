const bitsPerTable = 2 ** 24
const keysPerTable = 1_000_000
const suspensionKeyCount = 100_000

/**
 * A Bloom filter of recent keys, which lets most new keys skip their lookup. A retry closely follows its request, so
 * a key that is not in the filter is very likely new. An error costs only time: the unique index rejects the commit.
 */
export class IdempotencyKeyFilter {
  #newer = new Uint8Array(bitsPerTable / 8)
  #older = new Uint8Array(bitsPerTable / 8)
  #keyCount = 0
  #suspendedUntilKeyCount = 0

  /** Also adds the key to the filter. */
  isLikelyNew(keyHash: number): boolean {
    if (++this.#keyCount % keysPerTable === 0) [this.#newer, this.#older] = [this.#older.fill(0), this.#newer]
    const bit = keyHash & (bitsPerTable - 1)
    const index = bit >> 3
    const mask = 1 << (bit & 7)
    const newer = this.#newer[index] as number
    const older = this.#older[index] as number
    this.#newer[index] = newer | mask
    return this.#keyCount > this.#suspendedUntilKeyCount && ((newer | older) & mask) === 0
  }

  /**
   * Call after a conflict. One stored key that the filter lacks suggests more, as after a restart, and each makes a
   * whole batch execute twice.
   */
  suspendFilter(): void {
    this.#suspendedUntilKeyCount = this.#keyCount + suspensionKeyCount
  }
}
