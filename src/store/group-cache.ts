import type { Operation, OperationGroup } from '../domain/operation.ts'

const slotCount = 2 ** 14

/** What one transaction wrote. */
export interface GroupWrite {
  /** The group that it read, or empty. */
  readonly group: OperationGroup
  /** With the versions that it read. */
  readonly operations: readonly Operation[]
}

/**
 * The committed group of each operation that awaits a response, so that storing the response needs no read. A stale
 * entry costs only time: the original's version fails the commit, and the transaction runs again on the stored rows.
 */
export class GroupCache {
  /** Indexed by `seq`, modulo its length. A long-lived Map would retain deleted entries until a full collection. */
  readonly #slots = new Array<OperationGroup | undefined>(slotCount).fill(undefined)

  /** Removes the entry, so that a stale one is used at most once. */
  takeGroup(seq: number): OperationGroup | undefined {
    const group = this.#slots[seq % slotCount]
    if (!group?.some((operation) => operation.seq === seq)) return undefined
    this.#slots[seq % slotCount] = undefined
    return group
  }

  addCommittedWrite(write: GroupWrite): void {
    for (const { seq } of write.group) this.#slots[seq % slotCount] = undefined
    let committed: OperationGroup | undefined
    for (const operation of write.operations) {
      if (!awaitsResponse(operation) || !isWholeGroup(write, operation)) continue
      committed ??= applyWrite(write)
      this.#slots[operation.seq % slotCount] = committed
    }
  }
}

const awaitsResponse = ({ state, history }: Operation): boolean =>
  state === 'EN_VUELO' || history.at(-1)?.event === 'sent'

/** True if the transaction read the group of `operation`, or created it. */
const isWholeGroup = ({ group, operations }: GroupWrite, { rootSeq, version }: Operation): boolean =>
  group[0] === undefined ? operations.length === 1 && version === 0 : group[0].seq === rootSeq

/** The group as a read would return it: the original, and then its follow-ups by `seq`. */
function applyWrite({ group, operations }: GroupWrite): OperationGroup {
  const written = operations.map((operation) => ({ ...operation, version: operation.version + 1 }))
  if (group.length === 0) return written
  return [...group.filter(({ seq }) => !written.some((each) => each.seq === seq)), ...written].sort(
    (a, b) => Number(a.seq !== a.rootSeq) - Number(b.seq !== b.rootSeq) || a.seq - b.seq,
  )
}
