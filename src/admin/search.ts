import { listClientNames } from '../clients/client-names.ts'
import type { Operation } from '../domain/operation.ts'
import type { Store } from '../store/store.ts'

/** One more than callers show, so that they can tell that there are more. */
const maxMatchCount = 51
const maxQueryLength = 256
const newestCursor = { createdAtMs: Number.MAX_SAFE_INTEGER, seq: 0 }
const paddings = ['', ' ', '  ']

/** Returns the exact id or RRN match, then exact host RRN, reference and key matches of any client, newest first. */
export async function searchOperations(store: Store, query: string): Promise<Operation[]> {
  const text = query.trim()
  if (text === '' || text.length > maxQueryLength || text.includes('\0')) return []
  const idMatch = await findByIdOrRrn(store, text)
  const clients = await listClientNames(store)
  const matches = await store.queries.findByHostRrn(text)
  for (const client of clients) matches.push(...(await store.queries.findByKey(client, text)))
  matches.push(...(await findByReferences(store, clients, [query, text])))
  if (idMatch === undefined && matches.length === 0) {
    // A reference may be stored with outer spaces, which its reader does not see. Its index is exact.
    const paddedTexts = paddings.flatMap((left) => paddings.map((right) => left + text + right))
    return findByReferences(store, clients, paddedTexts.slice(1))
  }
  const others = selectNewest(matches).filter(({ seq }) => seq !== idMatch?.seq)
  return idMatch ? [idMatch, ...others].slice(0, maxMatchCount) : others
}

async function findByReferences(
  { queries }: Store,
  clients: readonly string[],
  references: readonly string[],
): Promise<Operation[]> {
  let matches: Operation[] = []
  for (const client of clients) {
    const pages = [...new Set(references)].map((reference) =>
      queries.listOperations({ client, reference, fromMs: 0, before: newestCursor, limit: maxMatchCount }),
    )
    matches = selectNewest(matches.concat(...(await Promise.all(pages))))
  }
  return matches
}

const selectNewest = (operations: readonly Operation[]): Operation[] =>
  [...new Map(operations.map((operation) => [operation.seq, operation])).values()]
    .sort((a, b) => b.createdAtMs - a.createdAtMs || b.seq - a.seq)
    .slice(0, maxMatchCount)

/** Matches the operation id or the gateway's RRN, case-insensitively. */
export async function findByIdOrRrn({ queries }: Store, query: string): Promise<Operation | undefined> {
  const text = query.trim().toUpperCase()
  return (await queries.findById(text)) ?? queries.findByRrn(text)
}
