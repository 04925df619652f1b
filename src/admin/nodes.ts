import { formatDuration } from '../runtime/format-time.ts'
import { recordTypes } from '../store/record-types.ts'
import type { NodeStatus, StoredKeyring } from '../store/record-values.ts'
import type { Store } from '../store/store.ts'
import type { Problem } from './problems.ts'

const heartbeatTimeoutMs = 5000

/** While another node is healthy, a node with an older heartbeat than this is assumed to be replaced. */
const replacedNodeAgeMs = 5 * 60_000

export const isNodeHealthy = ({ atMs }: NodeStatus, nowMs: number): boolean =>
  nowMs - atMs <= heartbeatTimeoutMs

export async function readHeartbeats({ queries }: Store): Promise<NodeStatus[]> {
  return (await queries.listRecords(recordTypes.heartbeat.prefix)).map(({ value }) => value)
}

export async function listHealthyNodeNames(store: Store): Promise<string[]> {
  const heartbeats = await readHeartbeats(store)
  return heartbeats.filter((node) => isNodeHealthy(node, store.nowMs())).map(({ name }) => name)
}

/** The problems that the nodes' `heartbeats` show. */
export function listNodeProblems(
  heartbeats: readonly NodeStatus[],
  issuerNames: readonly string[],
  keyring: StoredKeyring | undefined,
  nowMs: number,
): Problem[] {
  const healthyNodes = heartbeats.filter((node) => isNodeHealthy(node, nowMs))
  if (healthyNodes.length === 0)
    return [['heartbeat_missing', 'No daemon is running, or it cannot write to the store.']]
  const problems: Problem[] = []
  for (const node of heartbeats) {
    const { name, atMs, keyGeneration, issuerWarnings = [] } = node
    if (!isNodeHealthy(node, nowMs)) {
      const text = `Node ${name} has sent no heartbeat for ${formatDuration(nowMs - atMs)}.`
      if (nowMs - atMs < replacedNodeAgeMs) problems.push(['heartbeat_missing', text])
      continue
    }
    problems.push(...issuerNames.flatMap((issuer) => listLinkProblems(node, issuer, healthyNodes)))
    if (keyring && keyGeneration < keyring.generation && atMs - keyring.sinceMs > heartbeatTimeoutMs)
      problems.push(['master_key_missing', `Node ${name} lacks the new master key.`])
    for (const text of issuerWarnings) problems.push(['issuer_degraded', text])
  }
  return problems
}

function listLinkProblems(node: NodeStatus, issuer: string, healthyNodes: NodeStatus[]): Problem[] {
  const link = node.links.find(({ name }) => name === issuer)
  if (link === undefined)
    return [['issuer_not_loaded', `Node ${node.name} has not loaded issuer ${issuer}. Run "reload".`]]
  const linkName = `${issuer} on node ${node.name}`
  if (link.signedOn > 0)
    return link.circuit === 'open'
      ? [['circuit_open', `The circuit to ${linkName} is open: the issuer is not responding.`]]
      : []
  // A host that initiates its connections may connect to only one node.
  const isUpOnAnyNode = healthyNodes.some(({ links }) =>
    links.some(({ name, signedOn }) => name === issuer && signedOn > 0),
  )
  if (link.listenAddress && isUpOnAnyNode) return []
  return [['link_down', `The link to ${linkName} is down (${link.lastError ?? 'connecting'}).`]]
}
