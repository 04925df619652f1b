import { randomUUID } from 'node:crypto'
import { setTimeout as delay } from 'node:timers/promises'
import { createAuditRecord } from '../store/audit-log.ts'
import { recordTypes } from '../store/record-types.ts'
import type { OperatorContext } from './audited-updater.ts'
import { listHealthyNodeNames } from './nodes.ts'

export interface NodeReloadResult {
  node: string
  /** Why the node changed nothing; null if it applied its configuration file. */
  problem: string | null
}

const timeoutMs = 60_000
const pollMs = 100

/** Asks every running node to reload its own configuration file, and waits for their results. */
export async function requestReload({ store, actor }: OperatorContext): Promise<NodeReloadResult[]> {
  const nodes = await listHealthyNodeNames(store)
  if (nodes.length === 0)
    throw new Error('no node is running, so there is nothing to reload; "serve" reads the file at its start')
  const requestId = randomUUID()
  const { name } = recordTypes.reloadRequest
  await store.transact({ records: [name] }, (_, nowMs) => ({
    result: undefined,
    records: [
      { name, value: requestId },
      createAuditRecord({ actor, action: 'reload', subject: nodes.join(', '), details: {} }, nowMs),
    ],
  }))
  const deadline = AbortSignal.timeout(timeoutMs)
  const waitForResult = async (node: string): Promise<NodeReloadResult> => {
    for (; !deadline.aborted; await delay(pollMs)) {
      const result = (await store.queries.findRecord(recordTypes.reloadResult.formatName(node)))?.value
      if (result?.requestId === requestId) return { node, problem: result.problem }
    }
    return { node, problem: `no result within ${timeoutMs / 1000} s; see the node's log` }
  }
  return Promise.all(nodes.map(waitForResult))
}
