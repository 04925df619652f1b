import { ClientAdmin } from '../clients/client-admin.ts'
import type { Operation } from '../domain/operation.ts'
import type { Gateway } from '../gateway/gateway.ts'
import type { Period } from '../store/paginated-queries.ts'
import { recordTypes } from '../store/record-types.ts'
import type { OperatorContext } from './audited-updater.ts'
import { annotateCase, closeCase } from './cases.ts'
import { resolveReversal, retryReversal } from './reversal-actions.ts'
import { redeliverEvent } from './webhook-actions.ts'

type ActionGateway = Pick<Gateway, 'store' | 'keyring' | 'issuers'>

export interface ActionRequest {
  /** Identifies one confirmation, so that submitting it twice has one effect. */
  readonly requestId: string
  /** The id or name of what the action applies to. */
  readonly subject: string
  /** The operator's evidence or note. */
  readonly text?: string
}

type Action = (operator: OperatorContext, request: ActionRequest, gateway: ActionGateway) => Promise<string>

const createClientAdmin = ({ store, keyring, actor }: OperatorContext): ClientAdmin =>
  new ClientAdmin(store, keyring, actor)

async function requireOperation({ store }: OperatorContext, id: string): Promise<Operation> {
  const operation = await store.queries.findById(id)
  if (operation === undefined) throw new Error('no operation has that id')
  return operation
}

/** Each calls the same function as its CLI command, which writes the audit entry. It resolves to a confirmation. */
const actions = {
  async retryReversal(operator, { subject }) {
    await retryReversal(operator, (await requireOperation(operator, subject)).seq)
    return 'The reversal is due now.'
  },
  async resolveReversal(operator, { subject, text = '' }, { issuers }) {
    const { seq, issuer } = await requireOperation(operator, subject)
    await resolveReversal(operator, seq, text, issuers.find(({ name }) => name === issuer)?.settings)
    return 'The reversal is confirmed. The evidence is in the audit log.'
  },
  async suspendClient(operator, { subject }) {
    await createClientAdmin(operator).suspend(subject)
    return `Client ${subject} is suspended.`
  },
  async resumeClient(operator, { subject }) {
    await createClientAdmin(operator).resume(subject)
    return `Client ${subject} is active.`
  },
  async redeliverWebhook(operator, { subject }) {
    const [client = '', id = ''] = subject.split('/')
    const event = await redeliverEvent(operator, client, id)
    return `Event ${event.id} is queued for delivery.`
  },
  async annotateCase(operator, { subject, text = '' }) {
    await annotateCase(operator, subject, text)
    return 'The note is added.'
  },
  async closeCase(operator, { subject, text = '' }) {
    await closeCase(operator, subject, text)
    return 'The case is closed.'
  },
} satisfies Record<string, Action>

export type ActionName = keyof typeof actions
export const actionNames = Object.keys(actions) as ActionName[]

export interface StatementUpload {
  readonly userName: string
  readonly issuer: string
  readonly name: string
  readonly bytes: Buffer
  readonly writtenAtMs: number
  readonly period: Period | undefined
  readonly apply: boolean
  readonly signal: AbortSignal
}

/** Previews or applies a statement, and resolves to the summary and the first differences, as `reconcile` words them. */
export type ReconcileUpload = (upload: StatementUpload) => Promise<string[]>

export const formatConsoleActor = (userName: string): string => `console:${userName}`

export class DuplicateActionError extends Error {}

export type RunAction = (name: ActionName, userName: string, request: ActionRequest) => Promise<string>

const retainedRequestCount = 500

/** Runs a console user's action, at most once for each `requestId` on all nodes. */
export function createActionRunner(gateway: ActionGateway): RunAction {
  const { store, keyring } = gateway
  return async (actionName, userName, request) => {
    const { name } = recordTypes.consoleActionIds
    await store.transact({ records: [name] }, (rows) => {
      const requestIds = rows.record(name)?.value ?? []
      if (requestIds.includes(request.requestId))
        throw new DuplicateActionError('this action was already submitted')
      return {
        result: undefined,
        records: [{ name, value: [...requestIds, request.requestId].slice(-retainedRequestCount) }],
      }
    })
    const action: Action = actions[actionName]
    return action({ store, keyring, actor: formatConsoleActor(userName) }, request, gateway)
  }
}
