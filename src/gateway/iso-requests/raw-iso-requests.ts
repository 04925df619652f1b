import type { ClientCache } from '../../clients/client-cache.ts'
import type { RequestError } from '../../domain/errors.ts'
import type { Operation } from '../../domain/operation.ts'
import { createFieldError, type InboundRequest } from '../../profiles/inbound-request.ts'
import type { Keyring } from '../../security/keyring.ts'
import type { Store } from '../../store/store.ts'
import type { RequestContext } from '../command.ts'
import { buildIsoCommand, type IsoCommand } from './build-command.ts'

export async function resolveRawIsoRequest(
  { store, keyring, clients }: { store: Store; keyring: Keyring; clients: ClientCache },
  context: RequestContext,
  request: InboundRequest,
): Promise<IsoCommand | RequestError> {
  const clientName = context.client.name
  const owners = request.merchantId === undefined ? [] : clients.findByMerchantId(request.merchantId)
  if (owners.length > 0 && !owners.some(({ name }) => name === clientName))
    return createFieldError('foreign_merchant_id')
  return buildIsoCommand({ store, keyring }, context, request, () =>
    findByGatewayNumbers(store, clientName, request),
  )
}

async function findByGatewayNumbers(
  { queries }: Store,
  client: string,
  { originalData, rrn = '' }: InboundRequest,
): Promise<Operation[]> {
  const isCandidate = (operation: Operation | undefined): operation is Operation =>
    operation?.client === client && operation.kind !== 'REVERSO'
  const withStan = originalData === undefined ? [] : await queries.findByStan(originalData.stan)
  const named = withStan.filter(
    (operation) => isCandidate(operation) && operation.transmissionTime === originalData?.time,
  )
  return named.length > 0 ? named : (await queries.findByAnyRrn(rrn)).filter(isCandidate)
}
