import {repositoryContract} from '../repository/contract.js'
import {servedWorkspace} from './site.js'

repositoryContract('a server', async (t) => (await servedWorkspace(t)).remote)
