import {repositoryContract} from '../repository/contract.js'
import {workspace} from '../support/workspace.js'

repositoryContract('the local store', (t) => workspace(t).open())
